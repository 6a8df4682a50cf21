#include "analysis/profile.h"

#include "base/util.h"

static void statistic_add(struct statistic *statistic, uint64_t value, uint32_t number)
{
    statistic->sum += value;
    if (!statistic->count++ || value > statistic->max) {
        statistic->max = value;
        statistic->max_number = number;
    }
}

static void count_generation(struct generation_rollup *rollup, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    statistic_add(&rollup->pause_ns, gc->pause_ns, gc->number);
    rollup->induced += reason_is_induced(gc->reason);
    rollup->knows_allocated |= collection->allocated.known;
    rollup->allocated_bytes += collection->allocated.bytes;
    rollup->promoted_bytes += sum_generations(gc->promoted_bytes);
    rollup->max_peak_bytes = max_u64(rollup->max_peak_bytes, collection->peak_bytes);
    rollup->max_suspend_ns = max_u64(rollup->max_suspend_ns, gc->suspend_ns);
}

static void count_phases(struct gc_profile *profile, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    statistic_add(&profile->first_pause_ns, saturating_sub(collection->marking_ns, gc->time_ns), gc->number);
    statistic_add(&profile->marking_ns, saturating_sub(collection->final_pause_ns, collection->marking_ns),
                  gc->number);
    statistic_add(&profile->final_pause_ns,
                  saturating_sub(collection->sweep.time_ns, collection->final_pause_ns), gc->number);
    statistic_add(&profile->sweeping_ns, saturating_sub(gc->end_ns, collection->sweep.time_ns), gc->number);
}

/* By the bytes that survived, which unlike the generation's size hold neither free space nor new objects. */
static void count_growth(struct old_growth *growth, const struct paired_gc *gc)
{
    uint64_t bytes = sum_generations(gc->promoted_bytes);

    if (!growth->samples++) {
        growth->first_bytes = bytes;
        growth->first_ns = gc->time_ns;
    } else {
        growth->rises += bytes > growth->last_bytes;
    }
    growth->last_bytes = bytes;
    growth->last_ns = gc->time_ns;
}

static void count_history(struct gc_profile *profile, const struct collection *collection)
{
    uint32_t number = collection->gc.number;

    statistic_add(&profile->memory_load, collection->memory_load_percent, number);
    if (collection->memory_load_percent >= HIGH_MEMORY_LOAD_PERCENT)
        statistic_add(&profile->high_memory_load, collection->memory_load_percent, number);
    profile->compacting += (collection->mechanisms & MECHANISM_COMPACTION) != 0;
    profile->heap_changes += profile->last_heaps && profile->last_heaps != collection->heaps;
    profile->last_heaps = collection->heaps;
    profile->last_pause_mode = collection->pause_mode;
}

void profile_count(struct gc_profile *profile, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    count_generation(&profile->generations[gc->generation], collection);
    statistic_add(&profile->pause_ns_by_reason[gc->reason], gc->pause_ns, gc->number);
    statistic_add(&profile->pause_ns_by_cause[condemned_cause_of(collection)], gc->pause_ns, gc->number);
    for (int root = 0; root < MARK_ROOT_COUNT; root++) {
        if (collection->roots[root].duration_ns)
            statistic_add(&profile->mark_ns[root], collection->roots[root].duration_ns, gc->number);
        profile->mark_promoted_bytes[root] += collection->roots[root].promoted_bytes;
    }
    if (gc->kind == GC_BACKGROUND && collection->sweep.time_ns)
        count_phases(profile, collection);
    if (gc->suspend_ns >= LONG_SUSPENSION_NS)
        statistic_add(&profile->long_suspend_ns, gc->suspend_ns, gc->number);
    if (collection->committed_bytes)
        statistic_add(&profile->committed_bytes, profile->last_committed_bytes = collection->committed_bytes,
                      gc->number);
    if (gc->generation == GEN2)
        count_growth(&profile->growth, gc);
    if (collection->heaps)
        count_history(profile, collection);
}

void profile_note_wait(struct gc_profile *profile, const struct event *event)
{
    bool begins = event->type->key == EVENT_BGCAllocWaitBegin;
    uint64_t *since_ns = begins && map_count(&profile->waiting) < MAX_WAITING_THREADS
                             ? map_get(&profile->waiting, event->tid, sizeof(*since_ns))
                             : map_find(&profile->waiting, event->tid);

    if (since_ns && begins) {
        *since_ns = event->time_ns;
    } else if (since_ns) {
        statistic_add(&profile->allocation_wait_ns, saturating_sub(event->time_ns, *since_ns), 0);
        map_remove(&profile->waiting, since_ns);
    }
}

void profile_free(struct gc_profile *profile)
{
    map_clear(&profile->waiting, NULL);
}
