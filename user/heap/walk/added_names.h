/* The names of fields, methods and threads that the probe library adds to a walk. */
#pragma once

#include "heap/walk/walk.h"

/* Any other event is left alone. Returns 0 or -ENOMEM. */
int added_names_take(struct heap_walk *walk, uint32_t key, struct payload payload);

/* Moves each root on a stack to the group of its method and thread. Returns 0 or -ENOMEM. */
int added_names_settle_stacks(struct heap_walk *walk);
