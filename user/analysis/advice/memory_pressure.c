/* The GC's threads were in reclaim or in major faults. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_delay(process, finding, SHARE_MEMORY);
}

static bool concerns(const struct collection *collection)
{
    return is_delayed_by(collection, SHARE_MEMORY);
}

const struct finding_kind finding_memory_pressure = {
    .name = "memory-pressure",
    .rank = RANK_BY_TIME,
    .title = "The GC waited for memory",
    .remedy =
        {.advice =
             "The kernel was reclaiming pages or reading them back. Raise the memory limit, or hold less.",
         .price = "It can take more of the machine's memory.",
         .command = SEE_MEMORY},
    .condition = "reclaim and major faults" DELAY_CONDITION,
    .find = find,
    .concerns = concerns,
};
