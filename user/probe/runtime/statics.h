/* Finds the static fields that refer to objects. A walk of the heap gives a field's name without its class,
 * and nothing of generic classes' fields or of thread statics. */
#pragma once

#include "probe/runtime/type_names.h"

struct static_field {
    uintptr_t owner; /* the class */
    const struct loaded_module *module;
    uint32_t token;
    bool per_thread;
    uint64_t object;
};

struct statics_search {
    struct type_names *names;
    unsigned runtime_major;
    uintptr_t domain;
    uintptr_t object_array;   /* the type object[] */
    const uintptr_t *threads; /* some may have ended */
    size_t thread_count;
    const struct map *modules; /* by id; none that can be unloaded meanwhile */
    void (*visit)(void *context, const struct static_field *field);
    void *context;
};

/* For the end of a GC, while the process is paused. */
void statics_find(const struct statics_search *search);
