#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MIN_PERCENT_OF_ALLOCATED 10
#define MIN_PERCENT_OF_TIME 2

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct gc_totals *totals = &process->totals;
    uint64_t pause_ns = totals->old_pause_ns;
    uint64_t small_bytes = saturating_sub(totals->allocated.bytes, totals->allocated.large_bytes);
    /* Any more had been there for long. */
    uint64_t died_bytes = min_u64(totals->full.died_bytes, totals->full.entered_bytes);

    *finding = (struct finding){
        .sentence = "{died} reached gen2 and died there, while {allocated} of small objects were "
                    "allocated. The GCs of gen1 and gen2 paused for {pause}.",
        .figures = {FIGURE("died", BYTES, died_bytes), FIGURE("allocated", BYTES, small_bytes),
                    FIGURE("pause", NS, pause_ns)},
        .cost = saturating_sub(pause_ns, totals->old_delay_ns)};
    return totals->full.count >= MIN_GCS_FOR_DEATHS &&
           percent_of(died_bytes, small_bytes) >= MIN_PERCENT_OF_ALLOCATED &&
           is_percent_of_time(process, pause_ns, MIN_PERCENT_OF_TIME);
}

static bool concerns(const struct collection *collection)
{
    return collection->gc.generation >= GEN1;
}

const struct finding_kind finding_mid_life_crisis = {
    .name = "mid-life-crisis",
    .rank = RANK_BY_TIME,
    .title = "Objects reach gen2 only to die",
    .remedy = {.advice =
                   "They are copied twice, and then take a full GC to free. Let them die sooner, or keep and "
                   "reuse them. Look for caches whose entries soon expire, and for queues that run long.",
               .price = "What is kept for reuse stays in memory.",
               .command = SEE_SURVIVORS},
    .samples = SET_DIED_OLD,
    .explains = {&finding_background_cost, &finding_card_marking},
    .condition = "three or more gen2 GCs freed a tenth of what small objects took, and gen1 and gen2 paused "
                 "for 2% of the time",
    .find = find,
    .concerns = concerns,
};
