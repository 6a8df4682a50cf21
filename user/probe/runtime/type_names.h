/* Names types as Type.ToString does: Namespace.Outer`1+Inner[System.Int32][]. The runtime's own events leave
 * out what a type is nested in, and describe each type only once to all tools together. */
#pragma once

#include "probe/runtime/class_info.h"
#include "probe/runtime/own_memory.h"
#include "symbols/ecma.h"

#define MAX_TYPE_NAME_BYTES 8192

struct loaded_module {
    bool is_open;
    bool has_tables; /* one that was made at run time has not */
    uint32_t flags;
    struct ecma ecma;
};

/* For use while the types and their modules cannot be unloaded. Clear `modules` afterwards. */
struct type_names {
    struct com_object *info;
    struct own_memory *memory;
    struct map modules;
};

/* NULL without memory. */
const struct loaded_module *type_names_module(struct type_names *names, uintptr_t module);

/* False if the runtime cannot say. A name that passes MAX_TYPE_NAME_BYTES of the stream is cut short. */
bool type_names_write(struct type_names *names, uintptr_t type, FILE *out);
