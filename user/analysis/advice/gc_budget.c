/* Most of the heap is room for new objects. */
#include "analysis/advice/findings.h"
#include "base/util.h"

/* What was new at the last sample, and has survived GCs since, was no garbage. */
static uint64_t survived_since_sample(const struct process_result *process)
{
    return saturating_sub(saturating_sub(sum_generations(process->totals.last_after_bytes),
                                         sum_generations(process->totals.last_free_bytes)),
                          gc_objects_bytes(&process->memory.sample.gc, GEN0, GEN_PINNED));
}

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_log *log = &process->memory;
    const struct pages *young = &log->sample.areas[GEN0];
    uint64_t fresh_bytes = saturating_sub(min_u64(young->resident_bytes, log->account.fresh_bytes),
                                          survived_since_sample(process));
    uint64_t bytes = min_u64(fresh_bytes + log->account.spare_bytes, log->sample.gc.budget_bytes);

    *finding = (struct finding){
        .sentence = "{resident} is resident for gen0, whose budget is {budget}, while the last GC left "
                    "{objects} of objects.",
        .figures = {FIGURE("resident", BYTES, bytes), FIGURE("budget", BYTES, log->sample.gc.budget_bytes),
                    FIGURE("objects", BYTES, gc_objects_bytes(&log->sample.gc, GEN0, GEN_PINNED))},
        .cost = bytes};
    return is_much_memory(process, bytes) && bytes > part_bytes(process, PART_GC_OBJECTS);
}

const struct finding_kind finding_gc_budget = {
    .name = "gc-budget",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "The GC keeps much memory for new objects",
    .advice =
        "Nothing leaks: the GC lets this much garbage gather before it collects. DOTNET_GCgen0size=1000000, "
        "which is 16 MiB in hexadecimal, trades it for more GCs.",
    .settings = {{"DOTNET_GCgen0size", "1000000"}},
    .condition = "what is resident of gen0's budget is" MUCH_CONDITION ", and more than the objects",
    .find = find,
};
