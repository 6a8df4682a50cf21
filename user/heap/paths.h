/* The ways from the roots to a type's objects, with those that run through the same types counted together.
 */
#pragma once

#include "heap/snapshot.h"

#define MAX_PATH_STEPS 48

/* One step of a way, and with those before it the whole way. */
struct path_step {
    const struct path_step *before; /* NULL for the first */
    const struct root_group *root;
    const char *name;  /* of a type, DEPENDENT_STEP or OMITTED_STEPS */
    uint32_t repeated; /* if not 0, this many steps, ending with this one, come several times over */
    uint32_t depth;
    uint64_t count; /* of the objects asked about whose way this is */
    uint64_t bytes;
};

extern const char DEPENDENT_STEP[], OMITTED_STEPS[];

/* A zeroed struct is ready. */
struct root_paths {
    const struct path_step **ends; /* the commonest first */
    size_t count;
    struct map steps;
};

/* To the selected types of a complete snapshot. Each end is named for its objects' type. Returns 0 or
 * -ENOMEM. */
int root_paths_find(struct root_paths *paths, const struct snapshot *snapshot);
void root_paths_free(struct root_paths *paths);

/* Stores a way's steps from the root on, and returns how many. */
size_t path_steps(const struct path_step *end, const struct path_step *steps[MAX_PATH_STEPS]);
