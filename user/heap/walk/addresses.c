#include "heap/walk/addresses.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/util.h"

/* A run stays within one such piece of memory, so that no other run can lie in a gap of it. */
#define PIECE_BITS 16

struct address_run {
    uint64_t lowest;
    uint64_t highest;
    uint32_t first;
    uint32_t last;
};

static int compare_runs(const void *a, const void *b)
{
    const struct address_run *first = a;
    const struct address_run *second = b;

    return descending(second->lowest, first->lowest);
}

bool address_index_build(struct address_index *index, const uint64_t *addresses, uint32_t count)
{
    struct address_run *run = NULL;
    size_t capacity = 0;

    *index = (struct address_index){.addresses = addresses, .object_count = count};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = addresses[i];

        if (!run || address <= run->highest || (address ^ run->highest) >> PIECE_BITS) {
            if (!array_reserve(index->runs, capacity, index->count + 1))
                return false;
            run = &index->runs[index->count++];
            *run = (struct address_run){.lowest = address, .first = i};
        }
        run->highest = address;
        run->last = i;
    }
    if (index->count)
        qsort(index->runs, index->count, sizeof(*index->runs), compare_runs);
    index->recent = index->runs;
    return true;
}

static int compare_to_run(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct address_run *run = item;

    return (address > run->highest) - (address < run->lowest);
}

static uint32_t search(struct address_index *index, uint64_t address)
{
    const struct address_run *run = index->recent;
    uint32_t low;
    uint32_t high;

    if (run && compare_to_run(&address, run))
        run = bsearch(&address, index->runs, index->count, sizeof(*run), compare_to_run);
    if (!run)
        return NO_OBJECT;
    index->recent = run;
    low = run->first;
    high = run->last;
    /* Neighbours are mostly of like size, so interpolation finds one in a step or two. Every other step
     * halves. */
    for (bool halve = false;
         address > index->addresses[low] && address < index->addresses[high] && high - low > 1;
         halve = !halve) {
        uint32_t span = (uint32_t)(index->addresses[high] - index->addresses[low]);
        uint32_t step =
            halve ? (high - low) / 2 : (uint32_t)(address - index->addresses[low]) * (high - low) / span;
        uint32_t middle = low + (step ? step : 1);

        *(index->addresses[middle] <= address ? &low : &high) = middle;
    }
    if (index->addresses[low] == address)
        return low;
    return index->addresses[high] == address ? high : NO_OBJECT;
}

uint32_t address_index_find(struct address_index *index, uint64_t address)
{
    /* What was allocated in a row is mostly referred to in a row. */
    uint32_t next = index->last_found + 1;

    return index->last_found = next < index->object_count && index->addresses[next] == address
                                   ? next
                                   : search(index, address);
}
