#include "analysis/gc/gc_totals.h"

#include "base/util.h"

/* To stop and restart the threads takes longer only if something is amiss. */
#define USUAL_STOP_NS NS_PER_MS

const uint64_t pause_bucket_limits_ns[PAUSE_BUCKETS] = {
    500 * NS_PER_US, NS_PER_MS,        2500 * NS_PER_US, 5 * NS_PER_MS,   10 * NS_PER_MS,
    25 * NS_PER_MS,  50 * NS_PER_MS,   100 * NS_PER_MS,  250 * NS_PER_MS, 500 * NS_PER_MS,
    NS_PER_S,        2500 * NS_PER_MS, 10 * NS_PER_S,    UINT64_MAX};

void statistic_add(struct statistic *statistic, uint64_t value, uint32_t number)
{
    statistic->sum += value;
    if (!statistic->count++ || value > statistic->max) {
        statistic->max = value;
        statistic->max_number = number;
    }
}

/* 0 unless it was a long one. */
static uint64_t undelayed_suspension_of(const struct collection *collection)
{
    if (collection->gc.suspend_ns < LONG_SUSPENSION_NS)
        return 0;
    return collection->explanation.given ? collection->explanation.share_ns[SHARE_SUSPEND]
                                         : collection->gc.suspend_ns;
}

/* What other findings count of its pause: the kernel's delays, and a slow suspension. */
static uint64_t delay_of(const struct collection *collection)
{
    const uint64_t *shares = collection->explanation.share_ns;

    return undelayed_suspension_of(collection) +
           (collection->explanation.given
                ? shares[SHARE_CPU_WAIT] + shares[SHARE_THROTTLED] + shares[SHARE_MEMORY]
                : 0);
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

static void count_phases(struct gc_totals *totals, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    statistic_add(&totals->first_pause_ns, saturating_sub(collection->marking_ns, gc->time_ns), gc->number);
    statistic_add(&totals->marking_ns, saturating_sub(collection->final_pause_ns, collection->marking_ns),
                  gc->number);
    statistic_add(&totals->final_pause_ns,
                  saturating_sub(collection->sweep.time_ns, collection->final_pause_ns), gc->number);
    statistic_add(&totals->sweeping_ns, saturating_sub(gc->end_ns, collection->sweep.time_ns), gc->number);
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

static void count_history(struct gc_totals *totals, const struct collection *collection)
{
    uint32_t number = collection->gc.number;

    statistic_add(&totals->memory_load, collection->memory_load_percent, number);
    if (collection->memory_load_percent >= HIGH_MEMORY_LOAD_PERCENT)
        statistic_add(&totals->high_memory_load, collection->memory_load_percent, number);
    totals->compacting += (collection->mechanisms & MECHANISM_COMPACTION) != 0;
    totals->heap_changes += totals->last_heaps && totals->last_heaps != collection->heaps;
    totals->fewest_heaps = (uint32_t)min_u64(totals->fewest_heaps ?: UINT32_MAX, collection->heaps);
    totals->most_heaps = (uint32_t)max_u64(totals->most_heaps, collection->heaps);
    totals->last_heaps = collection->heaps;
    totals->last_pause_mode = collection->pause_mode;
}

static void count_young(struct young_totals *young, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    young->count++;
    young->gen0_bytes += collection->generations[GEN0].objects_before_bytes / collection->heaps;
    young->fixed_ns += work_total_ns(&collection->work) - collection->work.ns[WORK_PLAN] +
                       min_u64(gc->suspend_ns + gc->restart_ns, USUAL_STOP_NS);
    young->survived_bytes += gc->promoted_bytes[GEN0];
    young->survived_again_bytes += gc->generation == GEN1 ? gc->promoted_bytes[GEN1] : 0;
}

static void count_full(struct full_totals *full, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    full->count++;
    full->died_bytes +=
        saturating_sub(collection->generations[GEN2].objects_before_bytes, gc->promoted_bytes[GEN2]);
    if (gc->kind == GC_BACKGROUND)
        return;
    statistic_add(&full->blocking_ns, gc->pause_ns, gc->number);
    full->blocking_delay_ns += delay_of(collection);
    if (full->blocking_ns.max_number == gc->number) {
        full->blocking_cause = condemned_cause_of(collection);
        full->blocking_pause_mode = collection->pause_mode;
    }
}

static void count_generations(struct gc_totals *totals, const struct collection *collection)
{
    const struct generation_history *generations = collection->generations;
    const struct paired_gc *gc = &collection->gc;

    for (int generation = 0; generation < GENERATION_COUNT; generation++) {
        totals->last_free_bytes[generation] = generations[generation].free_after_bytes;
        if (gc->generation == GEN2)
            totals->unused_free_bytes[generation] = saturating_sub(
                generations[generation].before_bytes, generations[generation].objects_before_bytes);
    }
    if (gc->generation < GEN2 && gc->reason == REASON_ALLOC_SMALL)
        count_young(&totals->young, collection);
    if (gc->generation == GEN2 && !reason_is_induced(gc->reason) && gc->reason != REASON_GCTRACE)
        count_full(&totals->full, collection);
    if (gc->kind == GC_BACKGROUND)
        return;
    totals->full.entered_bytes += gc->generation >= GEN1 ? gc->promoted_bytes[GEN1] : 0;
    statistic_add(&totals->pinning.objects, gc->pinned_objects, gc->number);
    totals->pinning.young_bytes += gc->after_bytes[GEN0] + gc->after_bytes[GEN1];
    totals->pinning.young_free_bytes +=
        generations[GEN0].free_after_bytes + generations[GEN1].free_after_bytes;
}

/* A GC counts all that is in the queue, but only the bytes that it had to keep itself. */
static void count_finalizable(struct finalizer_queue *queue, const struct paired_gc *gc)
{
    if (gc->kind == GC_BACKGROUND)
        return;
    queue->rises = gc->finalizable_objects > queue->objects ? queue->rises + 1 : 0;
    queue->objects = gc->finalizable_objects;
    queue->most_bytes = max_u64(queue->most_bytes, gc->finalizable_bytes);
}

static void count_pause(struct gc_totals *totals, const struct paired_gc *gc)
{
    int bucket = 0;

    while (gc->pause_ns > pause_bucket_limits_ns[bucket])
        bucket++;
    totals->pause_buckets[gc->generation][bucket]++;
    totals->pause_ns += gc->pause_ns;
    totals->restart_ns += gc->restart_ns;
    totals->setup_ns += gc->setup_ns;
}

static void count_allocated(struct allocated *sum, const struct allocated *allocated)
{
    sum->known |= allocated->known;
    sum->bytes += allocated->bytes;
    sum->large_bytes += allocated->large_bytes;
    sum->estimated_bytes += allocated->estimated_bytes;
    sum->before_net9_bytes += allocated->before_net9_bytes;
    sum->span_ns += allocated->span_ns;
}

static void count_cause(struct cause_totals *totals, const struct collection *collection)
{
    const struct explanation *explanation = &collection->explanation;

    totals->explained++;
    totals->gcs[explanation->cause]++;
    totals->pause_ns[explanation->cause] += collection->gc.pause_ns;
    for (int share = 0; share < SHARE_COUNT; share++) {
        totals->share_ns[share] += explanation->share_ns[share];
        totals->longest_share_ns[share] =
            max_u64(totals->longest_share_ns[share], explanation->share_ns[share]);
    }
    if (collection->gc.pause_ns >= totals->worst_ns) {
        totals->worst_ns = collection->gc.pause_ns;
        totals->worst_cause = explanation->cause;
    }
    totals->without_evidence += collection->lacks_evidence;
}

void gc_totals_add(struct gc_totals *totals, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    totals->count++;
    totals->by_generation[gc->generation]++;
    totals->background += gc->kind == GC_BACKGROUND;
    memcpy(totals->last_after_bytes, gc->after_bytes, sizeof(totals->last_after_bytes));
    count_pause(totals, gc);
    count_allocated(&totals->allocated, &collection->allocated);
    if (collection->explanation.given)
        count_cause(&totals->causes, collection);
    count_generation(&totals->generations[gc->generation], collection);
    statistic_add(&totals->pause_ns_by_reason[gc->reason], gc->pause_ns, gc->number);
    totals->delay_ns_by_reason[gc->reason] += delay_of(collection);
    if (gc->generation >= GEN1 && !reason_is_induced(gc->reason) && gc->reason != REASON_GCTRACE) {
        totals->old_pause_ns += gc->pause_ns;
        totals->old_delay_ns += delay_of(collection);
    }
    statistic_add(&totals->pause_ns_by_condemned[condemned_cause_of(collection)], gc->pause_ns, gc->number);
    for (int root = 0; root < MARK_ROOT_COUNT; root++) {
        if (collection->roots[root].duration_ns)
            statistic_add(&totals->mark_ns[root], collection->roots[root].duration_ns, gc->number);
        totals->mark_promoted_bytes[root] += collection->roots[root].promoted_bytes;
    }
    for (enum work_phase phase = 0; phase < WORK_PHASE_COUNT; phase++)
        totals->work.ns[phase] += collection->work.ns[phase];
    if (gc->kind == GC_BACKGROUND && collection->sweep.time_ns)
        count_phases(totals, collection);
    if (gc->suspend_ns >= LONG_SUSPENSION_NS) {
        statistic_add(&totals->long_suspend_ns, gc->suspend_ns, gc->number);
        totals->undelayed_suspend_ns += undelayed_suspension_of(collection);
    }
    if (collection->committed_bytes)
        statistic_add(&totals->committed_bytes, totals->last_committed_bytes = collection->committed_bytes,
                      gc->number);
    if (gc->generation == GEN2)
        count_growth(&totals->growth, gc);
    if (collection->heaps)
        count_history(totals, collection);
    if (collection_has_history(collection))
        count_generations(totals, collection);
    count_finalizable(&totals->finalizer_queue, gc);
}

struct statistic gc_totals_of_reasons(const struct gc_totals *totals, bool (*belongs)(uint32_t reason))
{
    struct statistic total = {0};

    for (uint32_t reason = 0; reason < REASON_COUNT; reason++) {
        if (belongs(reason)) {
            total.count += totals->pause_ns_by_reason[reason].count;
            total.sum += totals->pause_ns_by_reason[reason].sum;
        }
    }
    return total;
}

uint64_t gc_totals_undelayed_ns(const struct gc_totals *totals, bool (*belongs)(uint32_t reason))
{
    uint64_t pause_ns = 0;

    for (uint32_t reason = 0; reason < REASON_COUNT; reason++)
        if (belongs(reason))
            pause_ns +=
                saturating_sub(totals->pause_ns_by_reason[reason].sum, totals->delay_ns_by_reason[reason]);
    return pause_ns;
}
