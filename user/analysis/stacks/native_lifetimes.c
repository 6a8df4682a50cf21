#include "analysis/stacks/native_lifetimes.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

#include "base/util.h"
#include "gctrace/native.h"

/* The probe library has fewer, and the kernel allows a process fewer mappings. */
#define MAX_FOLLOWED 4000000
/* No page is smaller. */
#define PAGE_BYTES 4096

struct native_block {
    uint64_t start; /* these two only for a mapping */
    uint64_t end;
    uint64_t bytes;
    uint64_t born_ns;
    struct sampled *alive;
};

/* Those that overlap are equal. */
static int compare_ranges(const void *a, const void *b)
{
    const struct native_block *first = a;
    const struct native_block *second = b;

    return (first->start >= second->end) - (second->start >= first->end);
}

static struct native_block pages_at(uint64_t address, uint64_t size)
{
    uint64_t start = min_u64(address, INT64_MAX);

    return (struct native_block){.start = start,
                                 .end = start + (min_u64(size, INT64_MAX / 2) + PAGE_BYTES - 1) / PAGE_BYTES *
                                                    PAGE_BYTES};
}

/* Keeps that much of a mapping, where nothing else is. */
static int keep_mapping(struct native_lifetimes *lifetimes, const struct native_block *whole, uint64_t start,
                        uint64_t end)
{
    double share = (double)(end - start) / (double)(whole->end - whole->start);
    double bytes = (double)whole->bytes * share;
    struct native_block *part;

    if (start >= end)
        return 0;
    part = malloc(sizeof(*part));
    if (part)
        *part = (struct native_block){start, end, bytes < 0x1p63 ? (uint64_t)bytes : whole->bytes,
                                      whole->born_ns, whole->alive};
    if (!part || !tsearch(part, &lifetimes->mappings, compare_ranges)) {
        free(part);
        return -ENOMEM;
    }
    lifetimes->mapping_count++;
    lifetimes->totals->live_bytes += part->bytes;
    return 0;
}

static struct native_block *mapping_in(const struct native_lifetimes *lifetimes, struct native_block range)
{
    void *const *node = range.start < range.end ? tfind(&range, &lifetimes->mappings, compare_ranges) : NULL;

    return node ? *node : NULL;
}

static int unmap(struct native_lifetimes *lifetimes, struct native_block range)
{
    struct native_block *found;
    int result = 0;

    while (!result && (found = mapping_in(lifetimes, range))) {
        tdelete(found, &lifetimes->mappings, compare_ranges);
        lifetimes->mapping_count--;
        lifetimes->totals->live_bytes -= found->bytes;
        result = keep_mapping(lifetimes, found, found->start, range.start)
                     ?: keep_mapping(lifetimes, found, range.end, found->end);
        free(found);
    }
    return result;
}

/* A mapping that mremap moves or resizes stays its first caller's. */
static int take_unmap(struct native_lifetimes *lifetimes, struct clr_NativeUnmap call)
{
    struct native_block old = pages_at(call.Address, call.Size);
    struct native_block new = pages_at(call.NewAddress, call.NewSize);
    const struct native_block *found = mapping_in(lifetimes, old);
    struct native_block moved = found ? *found : old;
    int result = unmap(lifetimes, old) ?: unmap(lifetimes, new);

    return result || !moved.alive ? result : keep_mapping(lifetimes, &moved, new.start, new.end);
}

static void end_block(struct native_lifetimes *lifetimes, uint32_t id)
{
    struct native_block *block = map_find(&lifetimes->blocks, id);

    if (!block)
        return;
    lifetimes->totals->live_bytes -= block->bytes;
    map_remove(&lifetimes->blocks, block);
}

int native_lifetimes_track(struct native_lifetimes *lifetimes, const struct clr_NativeAllocation *sample,
                           uint64_t time_ns, struct sampled *alive)
{
    struct native_block block = pages_at(sample->Address, sample->Size);
    bool is_mapping = sample->Function == NATIVE_MMAP;
    struct native_block *kept;

    block.bytes = sample->Bytes;
    block.born_ns = time_ns;
    block.alive = alive;
    lifetimes->totals->allocated_bytes += sample->Bytes;
    if ((!is_mapping && !sample->Id) ||
        map_count(&lifetimes->blocks) + lifetimes->mapping_count >= MAX_FOLLOWED) {
        sampled_add(&lifetimes->totals->unfollowed, &(struct sampled){.bytes = sample->Bytes, .samples = 1});
        return 0;
    }
    if (is_mapping)
        return unmap(lifetimes, block) ?: keep_mapping(lifetimes, &block, block.start, block.end);
    end_block(lifetimes, sample->Id);
    kept = map_get(&lifetimes->blocks, sample->Id, sizeof(*kept));
    if (!kept)
        return -ENOMEM;
    *kept = block;
    lifetimes->totals->live_bytes += block.bytes;
    return 0;
}

int native_lifetimes_take(struct native_lifetimes *lifetimes, const struct event *event)
{
    struct native_totals *totals = lifetimes->totals;
    struct clr_NativeSampling status;

    switch (event->type->key) {
    case EVENT_NativeSampling:
        status = FIELDS_OF(NativeSampling, event);
        totals->began_ns = totals->was_sampled ? totals->began_ns : event->time_ns;
        totals->was_sampled = true;
        totals->has_mappings = status.SamplesMappings;
        totals->libraries = (uint32_t)max_u64(totals->libraries, status.Libraries);
        totals->unhooked_libraries = (uint32_t)max_u64(totals->unhooked_libraries, status.UnhookedLibraries);
        return 0;
    case EVENT_NativeFree:
        end_block(lifetimes, FIELDS_OF(NativeFree, event).Id);
        return 0;
    case EVENT_NativeUnmap:
        return take_unmap(lifetimes, FIELDS_OF(NativeUnmap, event));
    case EVENT_Memory:
        totals->first_live_bytes = totals->has_account ? totals->first_live_bytes : totals->live_bytes;
        totals->last_live_bytes = totals->live_bytes;
        totals->has_account = true;
        return 0;
    default:
        return 0;
    }
}

static void count_alive(const struct native_block *block, uint64_t end_ns)
{
    uint64_t age_ns = saturating_sub(end_ns, block->born_ns);

    sampled_add(block->alive,
                &(struct sampled){block->bytes, 1, (double)block->bytes * (double)age_ns, age_ns});
}

static void count_mapping(const void *node, VISIT visit, void *end_ns)
{
    if (visit == postorder || visit == leaf)
        count_alive(*(const struct native_block *const *)node, *(const uint64_t *)end_ns);
}

void native_lifetimes_finish(struct native_lifetimes *lifetimes, uint64_t end_ns)
{
    const struct native_block *block;

    map_for_each (&lifetimes->blocks, block)
        count_alive(block, end_ns);
    twalk_r(lifetimes->mappings, count_mapping, &end_ns);
}

void native_lifetimes_free(struct native_lifetimes *lifetimes)
{
    map_clear(&lifetimes->blocks, NULL);
    tdestroy(lifetimes->mappings, free);
}
