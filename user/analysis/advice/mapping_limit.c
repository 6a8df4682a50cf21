/* The process has nearly as many mappings as the kernel allows. */
#include "analysis/advice/remedies.h"

#define NEAR_PERCENT 80

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_sample *sample = &process->memory.sample;

    *finding = (struct finding){.sentence = "It has {mappings} mappings, and vm.max_map_count is {most}.",
                                .figures = {FIGURE("mappings", COUNT, sample->mappings),
                                            FIGURE("most", COUNT, sample->max_mappings)}};
    return sample->max_mappings && sample->mappings >= sample->max_mappings * NEAR_PERCENT / 100;
}

const struct finding_kind finding_mapping_limit = {
    .name = "mapping-limit",
    .rank = RANK_NEAR_LIMIT,
    .is_of_memory = true,
    .title = "The process is near the kernel's limit on mappings",
    .remedy =
        {.advice =
             "At the limit, allocations fail however much memory is free. Raise it on the host, as with "
             "`sysctl -w vm.max_map_count=1048576`.",
         .price = "It holds for every process of the host.",
         .command = SEE_MEMORY},
    .condition = "the process has 80% of the mappings that `vm.max_map_count` allows",
    .find = find,
};
