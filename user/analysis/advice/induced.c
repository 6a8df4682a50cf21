/* The program, or another tool, asked for GCs. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

#define RARE_NS (60 * NS_PER_S)

static bool find(const struct process_result *process, struct finding *finding)
{
    struct statistic induced = gc_totals_of_reasons(&process->totals, reason_is_induced);

    *finding = (struct finding){
        .sentence =
            "{induced} of {gcs} GCs were induced, and account for {induced_pause} of the {pause} paused.",
        .figures = {FIGURE("induced", COUNT, induced.count), FIGURE("gcs", COUNT, process->totals.count),
                    FIGURE("induced_pause", NS, induced.sum), FIGURE("pause", NS, process->totals.pause_ns)},
        .cost = gc_totals_undelayed_ns(&process->totals, reason_is_induced)};
    /* A rare aggressive one is what `gc-retention` advises. */
    return induced.count > min_u64(process->totals.pause_ns_by_reason[REASON_INDUCED_AGGRESSIVE].count,
                                   1 + process_watched_ns(process) / RARE_NS);
}

static bool concerns(const struct collection *collection)
{
    return reason_is_induced(collection->gc.reason);
}

const struct finding_kind finding_induced = {
    .name = "induced",
    .rank = RANK_BY_TIME,
    .title = "GCs were asked for",
    .remedy = {.advice = "Remove the calls of GC.Collect. If there is none, look for a GC.AddMemoryPressure "
                         "that overstates its bytes, or for a tool that takes heap dumps.",
               .price = "Dead objects stay until the GC runs by itself.",
               .command = SEE_ALLOCATIONS},
    .samples = SET_COLLECTS,
    .condition = "the program asked for some GC, other than an aggressive one a minute",
    .find = find,
    .concerns = concerns,
};
