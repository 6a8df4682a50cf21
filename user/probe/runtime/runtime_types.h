/* What the library reads of the runtime's own structures for types, in words (methodtable.h and class.h). */
#pragma once

#include "probe/runtime/own_memory.h"

enum {
    METHOD_TABLE_AUXILIARY = 4,
    METHOD_TABLE_CLASS = 5, /* with the low bit set, the method table whose class it shares */
    CLASS_METHOD_TABLE = 2,
    CLASS_FIELDS = 3,
};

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
