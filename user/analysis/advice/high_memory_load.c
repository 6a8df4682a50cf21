/* The GC found the machine or the container nearly full. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct statistic *high = &process->totals.high_memory_load;

    *finding = (struct finding){
        .sentence =
            "Memory load was {threshold} or more at {high} of {gcs} GCs, and reached {most} at GC {number}.",
        .figures = {FIGURE("threshold", PERCENT, HIGH_MEMORY_LOAD_PERCENT),
                    FIGURE("high", COUNT, high->count), FIGURE("gcs", COUNT, process->totals.count),
                    FIGURE("most", PERCENT, high->max), FIGURE("number", COUNT, high->max_number)}};
    return high->count != 0;
}

static bool concerns(const struct collection *collection)
{
    return collection->memory_load_percent >= HIGH_MEMORY_LOAD_PERCENT;
}

const struct finding_kind finding_high_memory_load = {
    .name = "high-memory-load",
    .rank = RANK_RISK,
    .title = "Memory is nearly full",
    .remedy = {.advice =
                   "The GC answers with blocking, compacting full GCs. Raise the memory limit, or hold less.",
               .price = "It can take more of the machine's memory.",
               .command = SEE_MEMORY},
    .condition = "memory load was 85% or more at some GC",
    .find = find,
    .concerns = concerns,
};
