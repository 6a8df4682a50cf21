/* Many of the full GCs were triggered by large allocations. */
#include "analysis/advice/remedies.h"

#define MIN_GCS 3

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct gc_totals *totals = &process->totals;
    struct statistic triggered = gc_totals_of_reasons(totals, reason_is_large_allocation);

    *finding = (struct finding){
        .sentence = "Large allocations triggered {triggered} GCs, with {full} gen2 GCs in all. "
                    "At least {large} went to the large and pinned object heaps.",
        .figures = {FIGURE("triggered", COUNT, triggered.count),
                    FIGURE("full", COUNT, totals->by_generation[GEN2]),
                    FIGURE("large", BYTES, totals->allocated.large_bytes)},
        .cost = gc_totals_undelayed_ns(totals, reason_is_large_allocation)};
    return triggered.count >= MIN_GCS && 4 * triggered.count >= totals->by_generation[GEN2];
}

static bool concerns(const struct collection *collection)
{
    return reason_is_large_allocation(collection->gc.reason);
}

const struct finding_kind finding_large_object_churn = {
    .name = "large-object-churn",
    .rank = RANK_BY_TIME,
    .title = "Large objects force full GCs",
    .remedy = {.advice = "Reuse arrays of 85,000 bytes and more, as with ArrayPool, or make them smaller.",
               .price = "A pool keeps its arrays, and each must be given back.",
               .command = SEE_ALLOCATIONS},
    .samples = SET_LARGE,
    .condition = "large allocations triggered three GCs or more, and at least a quarter of the gen2 GCs",
    .find = find,
    .concerns = concerns,
};
