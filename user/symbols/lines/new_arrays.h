/* Finds the IL instruction that allocated an array. The map alone would often give the line before: from .NET
 * 10 on, optimised code has no bound for most statements that begin with `new T[n]`. */
#pragma once

#include "symbols/lines/il_map.h"
#include "symbols/lines/pdb.h"
#include "symbols/r2r.h"

struct new_array {
    struct r2r *assembly;
    const struct pdb *pdb;
    uint32_t method_token;
    const struct il_map *map;
    struct cursor code; /* from the method's start to the end of the call that allocated */
    const char *type_name;
};

/* If no instruction fits, as when the allocation was inlined, it returns what the map says. */
uint32_t new_array_il_offset(const struct new_array *array);
