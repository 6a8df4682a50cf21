#include "analysis/advice/remedies.h"
#include "base/util.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_log *log = &process->memory;
    /* What allocation will take before the next GC of each kind. */
    uint64_t awaited_bytes =
        saturating_sub(log->sample.gc.budget_bytes, log->sample.areas[GEN0].resident_bytes) +
        process->totals.allocated.large_bytes / max_u64(process->totals.by_generation[GEN2], 1);
    uint64_t bytes =
        saturating_sub(min_u64(log->account.spare_bytes, log->earlier.spare_bytes), awaited_bytes);

    *finding = (struct finding){.sentence = "{kept} is resident in empty regions that allocation has no use "
                                            "for, beside {objects} of objects.",
                                .figures = {FIGURE("kept", BYTES, bytes),
                                            FIGURE("objects", BYTES, part_bytes(process, PART_GC_OBJECTS))},
                                .cost = bytes};
    return is_much_memory(process, bytes) && bytes > part_bytes(process, PART_GC_OBJECTS);
}

const struct finding_kind finding_gc_retention = {
    .name = "gc-retention",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "The GC keeps memory that it needed earlier",
    .remedy =
        {.advice =
             "Nothing leaks: the GC gives empty regions back little by little, and only as it runs. After "
             "the work that needs so much, call GC.Collect(2, GCCollectionMode.Aggressive, true, true).",
         .price = "That is one blocking full GC, and the next peak must take its memory anew.",
         .command = SEE_MEMORY},
    .condition =
        "in the last two samples, empty regions beyond what is allocated between GCs were" MUCH_CONDITION
        ", and more than the objects",
    .find = find,
};
