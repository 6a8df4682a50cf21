/* What the library reads of the runtime's own structures for types, in words (methodtable.h and class.h). */
#pragma once

#include "probe/runtime/own_memory.h"

enum {
    METHOD_TABLE_AUXILIARY = 4,
    METHOD_TABLE_CLASS = 5, /* with the low bit set, the method table whose class it shares */
    CLASS_METHOD_TABLE = 2,
    CLASS_FIELDS = 3,
};

/* How a method table starts. */
struct method_table {
    uint32_t flags; /* of an array or a string, the low half is the size of an element */
    uint32_t base_bytes;
};

#define TYPE_HAS_ELEMENTS 0x80000000U
#define TYPE_HAS_REFERENCES 0x01000000U
#define TYPE_UNLOADABLE(runtime_major) ((runtime_major) < 9 ? 0x10000000U : 0x00200000U)
/* Types without a method table have this bit in their id. They start with their kind of element. */
#define TYPE_DESCRIPTOR 0x2U

/* These two are for a type that is known to be one. */
static inline bool type_is_struct(uintptr_t type)
{
    return (((const struct method_table *)type)->flags & 0x000c0000) == 0x00040000;
}

static inline uint32_t type_element_bytes(uintptr_t type)
{
    uint32_t flags = ((const struct method_table *)type)->flags;

    return flags & TYPE_HAS_ELEMENTS ? (uint16_t)flags : 0;
}

/* The EEClass of a method table, or 0 if the address is not of one. */
static inline uint64_t class_of(struct own_memory *memory, uint64_t type)
{
    uint64_t class = lasting_word(memory, type, METHOD_TABLE_CLASS);

    if (class % 4) {
        type = class - class % 4;
        class = lasting_word(memory, type, METHOD_TABLE_CLASS);
    }
    return lasting_word(memory, class, CLASS_METHOD_TABLE) == type ? class : 0;
}
