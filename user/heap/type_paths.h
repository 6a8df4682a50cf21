/* The paths that lead to the objects of some types. */
#pragma once

#include "heap/owners.h"
#include "heap/snapshot.h"

/* A zeroed struct is ready. */
struct type_paths {
    GROWING(const struct path_step *, ends); /* the commonest first */
};

/* Of a complete snapshot: for the selected types, or for all. Returns 0 or -ENOMEM. */
int type_paths_find(struct type_paths *paths, const struct snapshot *snapshot, bool only_selected);
void type_paths_free(struct type_paths *paths);
