/* What a field is, as far as references go: one, a struct that may hold some, or neither. The runtime gives
 * no type for a field without loading it, which a pause does not allow. So this reads signatures (ECMA-335,
 * II.23.2). */
#pragma once

#include "probe/runtime/type_names.h"

struct field_type {
    uintptr_t id; /* if the runtime's own is known; otherwise the other three hold */
    uintptr_t module;
    struct cursor signature;
    const struct field_type *owner; /* whose type arguments the signature may use */
};

/* A type's definition. */
struct definition {
    uintptr_t module;
    const struct ecma *ecma;
    uint32_t token;
};

enum field_kind {
    FIELD_PLAIN, /* or not known */
    FIELD_REFERENCE,
    FIELD_STRUCT,
};

/* False if its module has no tables to read. */
bool field_types_define(struct type_names *names, uintptr_t module, uint32_t token,
                        struct definition *definition);

/* Replaces a type argument by what it stands for. For a struct, it fills in the definition. */
enum field_kind field_types_resolve(struct type_names *names, struct field_type *type,
                                    struct definition *definition);
