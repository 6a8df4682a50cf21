/* Sums a process's allocation samples by type. */
#pragma once

#include "base/map.h"
#include "clr/event.h"

struct allocated_type {
    char *name;
    uint64_t bytes;
};

/* A zeroed struct is ready. */
struct allocations {
    struct map types; /* name as the runtime gave it -> struct allocated_type */
    uint64_t bytes;
};

/* Returns 0 or -ENOMEM. */
int allocations_take(struct allocations *allocations, const struct event *event);

/* The types, most bytes first. The caller frees the array. */
const struct allocated_type **allocations_by_type(const struct allocations *allocations, size_t *count);

void allocations_free(struct allocations *allocations);
