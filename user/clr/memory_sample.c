#include "clr/memory_sample.h"

#include "base/util.h"

_Static_assert(sizeof(struct clr_Memory) == 2 * sizeof(struct utf16) + sizeof(struct memory_sample) &&
                   sizeof(struct clr_OutOfMemory) == sizeof(struct gc_figures),
               "the events have the members of the structs, in their order");

int emit_memory_mapping(struct event_origin origin, const struct large_mapping *mapping)
{
    struct buffer payload = {0};

    buffer_u32(&payload, mapping->area);
    buffer_u32(&payload, mapping->count);
    buffer_u64(&payload, mapping->address);
    buffer_add(&payload, &mapping->pages, sizeof(mapping->pages));
    buffer_u64(&payload, mapping->free_bytes);
    buffer_utf16(&payload, mapping->name ?: "");
    return emit_event(origin, EVENT_MemoryMapping, &payload);
}

int emit_memory(struct event_origin origin, const struct memory_sample *sample, const char *cgroup,
                const char *allocator)
{
    struct buffer payload = {0};

    buffer_utf16(&payload, cgroup);
    buffer_utf16(&payload, allocator);
    buffer_add(&payload, sample, sizeof(*sample));
    return emit_event(origin, EVENT_Memory, &payload);
}

int emit_oom_kill(struct event_origin origin, const struct clr_OutOfMemoryKill *kill)
{
    struct buffer payload = {0};

    buffer_add(&payload, kill, sizeof(*kill));
    return emit_event(origin, EVENT_OutOfMemoryKill, &payload);
}

/* An older release's event stops early. */
static void copy_numbers(struct cursor bytes, void *numbers, size_t size)
{
    cursor_copy(&bytes, numbers, min_u64(size, bytes.left));
}

struct memory_sample memory_sample_of(struct payload payload)
{
    struct memory_sample sample = {0};

    cursor_utf16(&payload.bytes);
    cursor_utf16(&payload.bytes);
    copy_numbers(payload.bytes, &sample, sizeof(sample));
    return sample;
}

struct gc_figures gc_figures_of(struct payload payload)
{
    struct gc_figures figures = {0};

    copy_numbers(payload.bytes, &figures, sizeof(figures));
    return figures;
}

struct pages memory_sample_sum(const struct memory_sample *sample, unsigned first, unsigned last)
{
    struct pages sum = {0};

    for (unsigned area = first; area <= last; area++)
        pages_add(&sum, sample->areas[area]);
    return sum;
}

uint64_t container_held_bytes(const struct container_memory *container)
{
    uint64_t sum = 0;

    for (enum charge charge = 0; charge < CHARGE_PAGE_CACHE; charge++)
        sum += container->charged_bytes[charge];
    return sum;
}

/* Without a limit the GC gives the machine's memory, which it has rounded. */
uint64_t memory_sample_gc_limit(const struct memory_sample *sample)
{
    uint64_t limit_bytes = sample->gc.limit_bytes;
    uint64_t apart_bytes =
        max_u64(limit_bytes, sample->machine_bytes) - min_u64(limit_bytes, sample->machine_bytes);

    return apart_bytes > sample->machine_bytes / 100 ? limit_bytes : 0;
}
