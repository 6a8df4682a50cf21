#include "analysis/memory/account.h"

#include "base/util.h"
#include "clr/pairing.h"

ENUM_NAMES(part_names, "gc_objects", "gc_free", "gc_heap", "gc_bookkeeping", "malloc_used", "malloc_free",
           "code", "stacks", "images", "files", "anonymous");
ENUM_NAMES(charge_names, "process", "other_processes", "tmpfs", "kernel", "sockets", "page_cache");

enum part part_of_area(enum area area)
{
    switch (area) {
    case AREA_GC_TABLES:
    case AREA_GC_HANDLES:
        return PART_GC_BOOKKEEPING;
    case AREA_MALLOC_ARENAS:
    case AREA_MALLOC_MAPPED:
        return PART_MALLOC_USED;
    case AREA_CODE:
        return PART_CODE;
    case AREA_STACKS:
        return PART_STACKS;
    case AREA_IMAGES:
        return PART_IMAGES;
    case AREA_FILES:
        return PART_FILES;
    default:
        return area <= AREA_GC_SPARE ? PART_GC_HEAP : PART_ANONYMOUS;
    }
}

uint64_t gc_objects_bytes(const struct gc_figures *gc, unsigned first, unsigned last)
{
    uint64_t sum = 0;

    for (unsigned generation = first; generation <= last; generation++)
        sum += saturating_sub(gc->size_bytes[generation], gc->free_bytes[generation]);
    return sum;
}

static void move(struct account *account, enum part from, enum part to, struct pages pages)
{
    struct pages *source = &account->parts[from];

    pages.resident_bytes = min_u64(pages.resident_bytes, source->resident_bytes);
    pages.committed_bytes = min_u64(pages.committed_bytes, source->committed_bytes);
    pages.swapped_bytes = min_u64(pages.swapped_bytes, source->swapped_bytes);
    source->resident_bytes -= pages.resident_bytes;
    source->committed_bytes -= pages.committed_bytes;
    source->swapped_bytes -= pages.swapped_bytes;
    pages_add(&account->parts[to], pages);
}

/* An array that nothing has been written to is not resident, so the objects are no more than their regions
 * have. The small generations count together, since a GC may have run between the asking and the scan. */
static void split_generations(struct account *account, const struct memory_sample *sample, unsigned first,
                              unsigned last)
{
    struct pages regions = memory_sample_sum(sample, first, last);
    uint64_t objects_bytes = gc_objects_bytes(&sample->gc, first, last);
    struct pages objects = {min_u64(objects_bytes, regions.resident_bytes), objects_bytes, 0};
    uint64_t rest_bytes = regions.resident_bytes - objects.resident_bytes;
    uint64_t free_bytes = 0;

    for (unsigned generation = first; generation <= last; generation++)
        free_bytes += sample->gc.free_bytes[generation];
    objects.swapped_bytes = min_u64(objects_bytes - objects.resident_bytes, regions.swapped_bytes);
    move(account, PART_GC_HEAP, PART_GC_OBJECTS, objects);
    account->fragmentation_bytes += min_u64(free_bytes, rest_bytes);
    account->fresh_bytes += saturating_sub(rest_bytes, free_bytes);
}

struct account account_of(const struct memory_sample *sample)
{
    struct account account = {.known = (1U << PART_COUNT) - (1U << PART_CODE),
                              .total = memory_sample_sum(sample, 0, AREA_COUNT - 1)};

    for (enum area area = 0; area < AREA_COUNT; area++)
        pages_add(&account.parts[part_of_area(area)], sample->areas[area]);
    if (sample->flags & SAMPLE_HAS_MALLOC) {
        account.known |= 1U << PART_MALLOC_USED | 1U << PART_MALLOC_FREE;
        move(&account, PART_MALLOC_USED, PART_MALLOC_FREE, sample->malloc_free);
    }
    if (!(sample->flags & SAMPLE_HAS_GC_HEAP))
        return account;
    account.known |= 1U << PART_GC_BOOKKEEPING;
    if (!sample->gc.limit_bytes) {
        account.known |= 1U << PART_GC_HEAP;
        return account;
    }
    account.known |= 1U << PART_GC_OBJECTS | 1U << PART_GC_FREE;
    split_generations(&account, sample, GEN0, GEN2);
    split_generations(&account, sample, GEN_LARGE, GEN_LARGE);
    split_generations(&account, sample, GEN_PINNED, GEN_PINNED);
    account.spare_bytes = sample->areas[AREA_GC_SPARE].resident_bytes;
    move(&account, PART_GC_HEAP, PART_GC_FREE, account.parts[PART_GC_HEAP]);
    return account;
}
