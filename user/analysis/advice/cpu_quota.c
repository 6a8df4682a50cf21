/* The GC's threads were throttled by a cgroup. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_delay(process, finding, SHARE_THROTTLED);
}

static bool concerns(const struct collection *collection)
{
    return is_delayed_by(collection, SHARE_THROTTLED);
}

const struct finding_kind finding_cpu_quota = {
    .name = "cpu-quota",
    .rank = RANK_BY_TIME,
    .title = "The CPU quota ran out during pauses",
    .remedy = {.advice = "Raise the CPU limit, or remove it and keep only the request.",
               .price = "It can take more from its neighbours.",
               .command = SEE_LONG_PAUSES},
    .condition = "throttling by a CPU quota" DELAY_CONDITION,
    .find = find,
    .concerns = concerns,
};
