#include "analysis/allocations.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

int allocations_take(struct allocations *allocations, const struct event *event)
{
    struct payload payload = event->payload;
    struct clr_GCAllocationTick tick;
    struct allocated_type *type;

    if (event->type->key != EVENT_GCAllocationTick)
        return 0;
    tick = clr_read_GCAllocationTick(&payload);
    type = map_get_key(&allocations->types, tick.TypeName.bytes, 2 * tick.TypeName.units, sizeof(*type));
    if (!type || (!type->name && !(type->name = text_from_utf16(tick.TypeName))))
        return -ENOMEM;
    type->bytes += tick.AllocationAmount64;
    allocations->bytes += tick.AllocationAmount64;
    return 0;
}

static int most_bytes_first(const void *a, const void *b)
{
    const struct allocated_type *first = *(const struct allocated_type *const *)a;
    const struct allocated_type *second = *(const struct allocated_type *const *)b;

    return first->bytes != second->bytes ? (first->bytes < second->bytes) - (first->bytes > second->bytes)
                                         : strcmp(first->name, second->name);
}

const struct allocated_type **allocations_by_type(const struct allocations *allocations, size_t *count)
{
    const struct allocated_type **types = calloc(map_count(&allocations->types) + 1, sizeof(void *));
    const struct allocated_type *type;

    *count = 0;
    if (!types)
        return NULL;
    map_for_each (&allocations->types, type)
        types[(*count)++] = type;
    qsort(types, *count, sizeof(void *), most_bytes_first);
    return types;
}

static void release(void *type)
{
    free(((struct allocated_type *)type)->name);
}

void allocations_free(struct allocations *allocations)
{
    map_clear(&allocations->types, release);
}
