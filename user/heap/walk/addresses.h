/* Finds an object by its address, with next to no memory of its own: a walk gives objects in long ascending
 * runs. */
#pragma once

#include "heap/graph.h"

struct address_index {
    const uint64_t *addresses;
    struct address_run *runs; /* in order of address */
    size_t count;
    const struct address_run *recent;
    uint32_t last_found;
    uint32_t object_count;
};

/* Borrows the addresses. False without memory. Free `runs` afterwards. */
bool address_index_build(struct address_index *index, const uint64_t *addresses, uint32_t count);
uint32_t address_index_find(struct address_index *index, uint64_t address);
