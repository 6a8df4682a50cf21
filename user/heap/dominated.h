/* The dominator tree, with the objects of one type that have the same dominators' types taken together. */
#pragma once

#include "heap/snapshot.h"

/* Fills in a zeroed `paths` from a complete snapshot. A step's `retained_bytes` are its own and those of all
 * the steps after it. Returns 0 or -ENOMEM. */
int dominated_paths_find(struct paths *paths, const struct snapshot *snapshot);
