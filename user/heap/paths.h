/* Paths from the roots, as a tree of steps. The objects that are reached through the same fields and types
 * share a step, and steps that repeat are folded into one round. */
#pragma once

#include "heap/heap_types.h"

#define MAX_PATH_STEPS 48
#define RECENT_STEPS 8192

/* One step of a path, and with those before it the whole path. */
struct path_step {
    struct path_step *before; /* NULL for the first */
    const struct root_group *root;
    const char *field;            /* of the step before, that leads here; NULL if it is not known */
    const char *name;             /* of its type, DEPENDENT_STEP or OMITTED_STEPS */
    const struct heap_type *type; /* NULL for those two */
    uint32_t number;              /* from 1, and above that of the step before */
    uint32_t depth;
    uint32_t repeated; /* if not 0, this many steps, ending with this one, come several times over */

    /* Of the objects whose path this is. */
    uint64_t count;
    uint64_t bytes;
    uint64_t retained_bytes;
    uint64_t pinned;
    uint64_t gap_bytes; /* that those keep free */
    uint64_t unloaded;  /* loader allocators of contexts that were unloaded */
    /* NULL, or what refers to them too: one of the user's few objects of its type, or one that has such a
     * referrer. */
    const struct path_step *referrer;
    const char *referrer_field;
};

extern const char DEPENDENT_STEP[], OMITTED_STEPS[];

struct step_key {
    const void *from; /* a step or a root */
    const char *field;
    const void *to; /* a type or a mark */
};

/* A zeroed struct is ready. */
struct paths {
    GROWING(struct path_step *, steps); /* by number, less 1 */
    struct map by_key;
    struct recent_step {
        struct step_key key;
        struct path_step *step;
    } * recent;
};

/* Both find the step or add it, and return NULL without memory. A NULL type is that of a dependent handle. */
struct path_step *paths_start(struct paths *paths, const struct root_group *root,
                              const struct heap_type *type);
struct path_step *paths_extend(struct paths *paths, struct path_step *before, const char *field,
                               const struct heap_type *type);

void paths_free(struct paths *paths);

/* Stores a path's steps from the root on, and returns how many. */
size_t path_steps(const struct path_step *end, const struct path_step *steps[MAX_PATH_STEPS]);
