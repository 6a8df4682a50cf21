/* The name of a function that the runtime knows. */
#pragma once

#include "probe/runtime/code_info.h"

#define MAX_NAME_UNITS 1024

struct method_name {
    union {
        char narrow[2 * MAX_NAME_UNITS];
        char16_t wide[MAX_NAME_UNITS];
    } text;
    size_t bytes; /* without the terminator */
    bool utf16;
    bool lasting; /* the function is never unloaded */
};

/* The function must be alive. */
void method_name_of(struct com_object *info, uintptr_t function, struct method_name *name);
