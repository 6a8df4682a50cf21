/* Background GCs ran beside the program for much of the time. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MIN_GCS 3
#define MIN_PERCENT 20

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct gc_totals *totals = &process->totals;
    uint64_t running_ns = totals->marking_ns.sum + totals->sweeping_ns.sum;
    uint64_t watched_ns = process_watched_ns(process);

    *finding = (struct finding){
        .sentence = "{gcs} background GCs ran beside the program for {running} of {watched}, and paused it "
                    "for {pause}.",
        .figures = {FIGURE("gcs", COUNT, totals->background), FIGURE("running", NS, running_ns),
                    FIGURE("watched", NS, watched_ns), FIGURE("pause", NS, totals->work.ns[WORK_BACKGROUND])},
        .cost = totals->work.ns[WORK_BACKGROUND]};
    if (2 * gc_totals_of_reasons(totals, reason_is_large_allocation).count >= totals->by_generation[GEN2]) {
        finding->remedy = finding_large_object_churn.remedy;
        finding->remedy.advice = "They take CPU time that no pause shows, and large allocations triggered "
                                 "most. Reuse arrays of 85,000 bytes and more, as with ArrayPool.";
        finding->samples = SET_LARGE;
    }
    return totals->background >= MIN_GCS && percent_of(running_ns, watched_ns) >= MIN_PERCENT;
}

static bool concerns(const struct collection *collection)
{
    return collection->gc.kind == GC_BACKGROUND;
}

const struct finding_kind finding_background_cost = {
    .name = "background-cost",
    .rank = RANK_BY_TIME,
    .title = "Background GCs run much of the time",
    .remedy = {.advice = "They take CPU time that no pause shows. Let less reach gen2.",
               .command = SEE_SURVIVORS},
    .samples = SET_SURVIVORS,
    .explains = {&finding_large_object_churn},
    .condition = "three or more background GCs ran for a fifth of the time",
    .find = find,
    .concerns = concerns,
};
