/* GCs go through the dependent handles many times, or through very many. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_search(process, finding, WORK_DEPENDENT_HANDLES, MARK_DEPENDENT_HANDLES);
}

static bool concerns(const struct collection *collection)
{
    return is_spent_on(collection, WORK_DEPENDENT_HANDLES);
}

const struct finding_kind finding_dependent_handles = {
    .name = "dependent-handles",
    .rank = RANK_BY_TIME,
    .title = "GCs spend long on ConditionalWeakTables",
    .remedy = {.advice =
                   "Keep the data in a field of its key, or hold fewer entries. Above all, let no entry's "
                   "value lead to another's key: each such link can cost a pass over all of them.",
               .price = "A field makes each key larger.",
               .command = "sudo gctrace heap -p PID --why ConditionalWeakTable"},
    .explains = {&finding_small_gen0},
    .condition = "going through dependent handles" SEARCH_CONDITION,
    .find = find,
    .concerns = concerns,
};
