/* The GC's threads were throttled by a cgroup. */
#include "analysis/advice/findings.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_delay(process, finding, SHARE_THROTTLED);
}

const struct finding_kind finding_cpu_quota = {
    .name = "cpu-quota",
    .rank = RANK_BY_TIME,
    .title = "The CPU quota ran out during pauses",
    .advice = "Raise the CPU limit. Under Server GC, fewer heaps also use it up more slowly.",
    .condition = "throttling by a CPU quota" DELAY_CONDITION,
    .find = find,
};
