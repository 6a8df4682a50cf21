/* malloc keeps much memory that has been freed. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    *finding = (struct finding){
        .sentence =
            "{free} is free within malloc's {arenas} arenas and still resident, beside {used} in use.",
        .figures = {FIGURE("free", BYTES, part_bytes(process, PART_MALLOC_FREE)),
                    FIGURE("arenas", COUNT, process->memory.sample.arenas),
                    FIGURE("used", BYTES, part_bytes(process, PART_MALLOC_USED))},
        .cost = part_bytes(process, PART_MALLOC_FREE)};
    advise_variable(finding, "LD_PRELOAD", JEMALLOC_LIBRARY);
    advise_variable(finding, "MALLOC_CONF", JEMALLOC_OPTIONS);
    return is_much_memory(process, part_bytes(process, PART_MALLOC_FREE));
}

const struct finding_kind finding_malloc_retention = {
    .name = "malloc-retention",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "malloc keeps memory that was freed",
    .remedy = {.advice = "glibc's malloc keeps free pages that lie between blocks in use. Install jemalloc, "
                         "which gives them back.",
               .price = "The image needs the package, and the process gets a background thread.",
               .command = SEE_MEMORY},
    .condition = "`malloc_free` is" MUCH_CONDITION,
    .find = find,
};
