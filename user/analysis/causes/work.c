#include "analysis/causes/work.h"

#include "base/util.h"

ENUM_NAMES(work_keys, "stacks", "handles", "cards", "dependent_handles", "finalizer_queue", "other_marking",
           "imbalance", "plan", "relocate", "compact", "sweep", "background", "other");
ENUM_NAMES(work_words, "marking from stacks", "marking from handles and statics",
           "marking from older generations", "marking from dependent handles", "marking for finalizers",
           "other marking", "waiting for the busiest heap", "planning", "updating references", "compacting",
           "sweeping", "a background GC's pauses", "other");

uint64_t work_total_ns(const struct work *work)
{
    uint64_t total_ns = 0;

    for (enum work_phase phase = 0; phase < WORK_PHASE_COUNT; phase++)
        total_ns += work->ns[phase];
    return total_ns;
}

static void scale_down(struct work *work, uint64_t most_ns)
{
    uint64_t total_ns = work_total_ns(work);

    for (enum work_phase phase = 0; total_ns > most_ns && phase < WORK_PHASE_COUNT; phase++)
        work->ns[phase] = (uint64_t)((unsigned __int128)work->ns[phase] * most_ns / total_ns);
}

struct work work_of(const struct work_report *report, uint64_t work_ns)
{
    const uint64_t *marking_ns = report->marking_ns;
    const uint32_t *times_us = report->times_us;
    /* The short weak handles are scanned between two of the events of marking. */
    uint64_t short_weak_ns =
        min_u64(times_us[TIME_SHORT_WEAK] * NS_PER_US, marking_ns[MARK_NEWLY_FINALIZABLE]);
    struct work work = {{[WORK_STACKS] = marking_ns[MARK_STACKS],
                         [WORK_HANDLES] = marking_ns[MARK_HANDLES] + marking_ns[MARK_SIZED_REFERENCES],
                         [WORK_CARDS] = marking_ns[MARK_CARDS],
                         [WORK_FINALIZER_QUEUE] = marking_ns[MARK_FINALIZER_QUEUE]}};
    uint64_t imbalance_ns = min_u64(report->imbalance_ns, work_total_ns(&work));

    scale_down(&work, work_total_ns(&work) - imbalance_ns);
    work.ns[WORK_HANDLES] += short_weak_ns + times_us[TIME_LONG_WEAK] * NS_PER_US;
    work.ns[WORK_DEPENDENT_HANDLES] = marking_ns[MARK_DEPENDENT_HANDLES];
    work.ns[WORK_FINALIZER_QUEUE] += marking_ns[MARK_NEWLY_FINALIZABLE] - short_weak_ns;
    work.ns[WORK_OTHER_MARKING] =
        marking_ns[MARK_OVERFLOW] + marking_ns[MARK_BACKGROUND_ROOTS] + marking_ns[MARK_STOLEN];
    work.ns[WORK_IMBALANCE] = imbalance_ns;
    work.ns[WORK_PLAN] = times_us[TIME_PLAN] * NS_PER_US;
    work.ns[report->compacted ? WORK_RELOCATE : WORK_SWEEP] = times_us[TIME_RELOCATE] * NS_PER_US;
    work.ns[WORK_COMPACT] = times_us[TIME_COMPACT] * NS_PER_US;
    scale_down(&work, work_ns);
    work.ns[WORK_OTHER] = saturating_sub(work_ns, work_total_ns(&work));
    return work;
}

enum work_phase work_largest(const struct work *work)
{
    enum work_phase largest = WORK_OTHER;

    for (enum work_phase phase = 0; phase < WORK_OTHER; phase++)
        if (work->ns[phase] > (largest == WORK_OTHER ? 0 : work->ns[largest]))
            largest = phase;
    return largest;
}
