#include "base/time_heap.h"

#include "base/buffer.h"

static bool before(const struct timed *a, const struct timed *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

bool time_heap_push(struct time_heap *heap, uint64_t time, const void *item, void *owner)
{
    struct timed entry = {time, heap->arrivals++, item, owner};
    size_t at = heap->count;

    if (!array_reserve(heap->entries, heap->capacity, heap->count + 1))
        return false;
    for (; at && before(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
    heap->count++;
    return true;
}

void time_heap_settle(struct time_heap *heap)
{
    struct timed *entries = heap->entries;

    for (size_t at = 0, child; (child = 2 * at + 1) < heap->count; at = child) {
        struct timed parent = entries[at];

        child += child + 1 < heap->count && before(&entries[child + 1], &entries[child]);
        if (!before(&entries[child], &parent))
            break;
        entries[at] = entries[child];
        entries[child] = parent;
    }
}

struct timed time_heap_pop(struct time_heap *heap)
{
    struct timed first = heap->entries[0];

    heap->entries[0] = heap->entries[--heap->count];
    time_heap_settle(heap);
    return first;
}
