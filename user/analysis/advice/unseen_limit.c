/* The GC believes that it has more memory than the container does. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_sample *sample = &process->memory.sample;

    *finding = (struct finding){.sentence = "The GC believes that its heap may grow to {believed}, but "
                                            "cgroup {cgroup} has a limit of {limit}.",
                                .figures = {FIGURE("believed", BYTES, sample->gc.limit_bytes),
                                            TEXT_FIGURE("cgroup", process->memory.cgroup),
                                            FIGURE("limit", BYTES, sample->container.limit_bytes)}};
    if (settings_limit_each_heap(&process->settings))
        finding->remedy = (struct remedy){
            .advice = "It will not collect harder before the kernel kills. Lower " EACH_HEAPS_LIMIT
                      " so that they add up to three quarters of the container's limit.",
            .price = finding_unseen_limit.remedy.price};
    else
        advise(finding, SETTING_HardLimit, hard_limit_within(sample->container.limit_bytes));
    return sample->container.limit_bytes &&
           sample->gc.limit_bytes / 101 * 100 > sample->container.limit_bytes;
}

const struct finding_kind finding_unseen_limit = {
    .name = "unseen-limit",
    .rank = RANK_RISK,
    .is_of_memory = true,
    .title = "The GC does not see the container's limit",
    .remedy = {.advice = "It will not collect harder before the kernel kills. Give it a hard limit of three "
                         "quarters of the container's. If that has changed since the start, a restart or "
                         "GC.RefreshMemoryLimit will do.",
               .price = "A heap that needs more throws OutOfMemoryException.",
               .command = SEE_MEMORY},
    .condition = "the GC's limit is above the container's",
    .find = find,
};
