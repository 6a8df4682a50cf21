/* A priority queue by time, for putting events in order. Entries of equal time keep their order of arrival.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct timed {
    uint64_t time;
    uint64_t arrival;
    const void *item;
    void *owner;
};

/* A zeroed heap is empty. The earliest entry is entries[0]. */
struct time_heap {
    struct timed *entries;
    size_t count;
    size_t capacity;
    uint64_t arrivals;
};

/* False without memory. */
bool time_heap_push(struct time_heap *heap, uint64_t time, const void *item, void *owner);
struct timed time_heap_pop(struct time_heap *heap);

/* Puts the first entry back in its place after its time has been raised. */
void time_heap_settle(struct time_heap *heap);
