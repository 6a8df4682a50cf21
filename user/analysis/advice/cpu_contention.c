/* Other tasks had the CPUs that the GC's threads wanted. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_delay(process, finding, SHARE_CPU_WAIT);
}

static bool concerns(const struct collection *collection)
{
    return is_delayed_by(collection, SHARE_CPU_WAIT);
}

const struct finding_kind finding_cpu_contention = {
    .name = "cpu-contention",
    .rank = RANK_BY_TIME,
    .title = "The GC waited for a CPU",
    .remedy =
        {.advice =
             "Give the process more CPU weight or cores of its own; the worst pauses name who had them.",
         .price = "Its neighbours get less.",
         .command = SEE_LONG_PAUSES},
    .condition = "waiting for a CPU" DELAY_CONDITION,
    .find = find,
    .concerns = concerns,
};
