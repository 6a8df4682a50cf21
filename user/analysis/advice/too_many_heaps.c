#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MILLICORES 1000

static bool find(const struct process_result *process, struct finding *finding)
{
    uint64_t quota = process->description.cpu_limit_millicores;
    uint64_t cpus = (quota + MILLICORES - 1) / MILLICORES;
    bool was_throttled = find_delay(process, finding, SHARE_THROTTLED);

    finding->sentence = "It has {heaps} heaps, each with a thread, and a quota of {quota}% of a CPU. Of the "
                        "{pause} paused, they were throttled for {delay}.";
    finding->figures[2] = (struct figure)FIGURE("heaps", COUNT, process->totals.most_heaps);
    finding->figures[3] = (struct figure)FIGURE("quota", COUNT, quota / 10);
    /* A fixed count would turn DATAS off. */
    advise(finding, process->settings.of[SETTING_Datas].value ? SETTING_MaxHeapCount : SETTING_HeapCount,
           cpus);
    advise(finding, SETTING_NoAffinitize, true);
    return was_throttled && quota && process->totals.most_heaps > cpus;
}

static bool concerns(const struct collection *collection)
{
    return is_delayed_by(collection, SHARE_THROTTLED);
}

const struct finding_kind finding_too_many_heaps = {
    .name = "too-many-heaps",
    .rank = RANK_BY_TIME,
    .title = "Server GC has more heaps than the CPU quota can run",
    .remedy = {.advice = "Their threads use up the quota together, also while they spin for each other. Have "
                         "as many heaps as the quota has CPUs, and let them run on any core.",
               .price = "A GC that the quota would not have stopped has fewer threads.",
               .command = SEE_LONG_PAUSES},
    .explains = {&finding_cpu_quota, &finding_small_gen0},
    .condition = "`cpu-quota` is, and Server GC has more heaps than the quota has CPUs",
    .find = find,
    .concerns = concerns,
};
