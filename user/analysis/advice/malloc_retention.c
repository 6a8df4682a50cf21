/* malloc keeps much memory that has been freed. */
#include "analysis/advice/findings.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    *finding = (struct finding){
        .sentence =
            "{free} is free within malloc's {arenas} arenas and still resident, beside {used} in use.",
        .figures = {FIGURE("free", BYTES, part_bytes(process, PART_MALLOC_FREE)),
                    FIGURE("arenas", COUNT, process->memory.sample.arenas),
                    FIGURE("used", BYTES, part_bytes(process, PART_MALLOC_USED))},
        .advice = advice_on(PART_MALLOC_FREE),
        .cost = part_bytes(process, PART_MALLOC_FREE)};
    return is_much_memory(process, part_bytes(process, PART_MALLOC_FREE));
}

const struct finding_kind finding_malloc_retention = {
    .name = "malloc-retention",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "malloc keeps memory that was freed",
    .advice = "Use another malloc.",
    .settings = {{"LD_PRELOAD", JEMALLOC_LIBRARY}, {"MALLOC_CONF", JEMALLOC_OPTIONS}},
    .condition = "`malloc_free` is" MUCH_CONDITION,
    .find = find,
};
