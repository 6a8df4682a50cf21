/* Each GC walks many frames. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_search(process, finding, WORK_STACKS, MARK_STACKS);
}

static bool concerns(const struct collection *collection)
{
    return is_spent_on(collection, WORK_STACKS);
}

const struct finding_kind finding_stack_marking = {
    .name = "stack-marking",
    .rank = RANK_BY_TIME,
    .title = "GCs spend long on the stacks of threads",
    .remedy = {.advice = "Every GC walks every frame of every thread. Run fewer threads, as by awaiting in "
                         "place of blocking, or recurse less deeply.",
               .price = "An await allocates its state on the heap.",
               .command = SEE_HEAP},
    .explains = {&finding_small_gen0},
    .condition = "walking threads' stacks" SEARCH_CONDITION,
    .find = find,
    .concerns = concerns,
};
