/* Most of the heap is room for new objects. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

#define LEAST_BUDGET_BYTES (16 * MIB)
#define LEAST_CUT 4
#define NOTHING_LEAKS "Nothing leaks: the GC lets this much garbage gather before it collects. "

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
    uint64_t each_bytes = log->sample.gc.budget_bytes / heaps_of(process);
    uint64_t ample_bytes = ample_gen0_bytes(process, LEAST_BUDGET_BYTES);
    uint64_t least_bytes = process->settings.of[SETTING_Gen0Size].value;

    *finding = (struct finding){
        .sentence = "{resident} is resident for gen0, whose budget is {budget}, while the last GC left "
                    "{objects} of objects.",
        .figures = {FIGURE("resident", BYTES, bytes), FIGURE("budget", BYTES, log->sample.gc.budget_bytes),
                    FIGURE("objects", BYTES, gc_objects_bytes(&log->sample.gc, GEN0, GEN_PINNED)),
                    FIGURE("times", COUNT, divide_rounding(each_bytes, ample_bytes))},
        .cost = bytes};
    if (process->totals.young.count)
        /* The first is only where the budget starts from. */
        advise(finding, each_bytes <= least_bytes / 10 * 11 ? SETTING_Gen0Size : SETTING_Gen0MaxBudget,
               ample_bytes);
    else
        finding->remedy = (struct remedy){.advice = NOTHING_LEAKS
                                          "A smaller budget means more GCs, so it takes a trace with some "
                                          "young GCs to tell whether one is safe, and which.",
                                          .command = "sudo gctrace run -p PID --duration 1m"};
    return is_much_memory(process, bytes) && bytes > part_bytes(process, PART_GC_OBJECTS) &&
           divide_rounding(each_bytes, ample_bytes) >= LEAST_CUT;
}

const struct finding_kind finding_gc_budget = {
    .name = "gc-budget",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "The GC keeps much memory for new objects",
    .remedy = {.advice = NOTHING_LEAKS "Give gen0 a smaller budget.",
               .price = "It collects gen0 {times} times as often.",
               .command = SEE_MEMORY},
    .condition = "what is resident of gen0's budget is" MUCH_CONDITION
                 ", it is more than the objects, and with a quarter of it young GCs would take under a "
                 "fortieth of the time. If none was seen, it advises no size",
    .find = find,
};
