/* Young GCs search much of the older generations. */
#include "analysis/advice/remedies.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_search(process, finding, WORK_CARDS, MARK_CARDS);
}

static bool concerns(const struct collection *collection)
{
    return is_spent_on(collection, WORK_CARDS);
}

const struct finding_kind finding_card_marking = {
    .name = "card-marking",
    .rank = RANK_BY_TIME,
    .title = "Young GCs search old objects for references to new ones",
    .remedy = {.advice = "Each store of a new object in an old one, such as a large cache or array, makes "
                         "the next GCs search there. Change old objects in place, or keep structs in them.",
               .price = "Whoever reads those objects sees them change, and may need a lock.",
               .command = SEE_HEAP},
    .explains = {&finding_small_gen0},
    .condition = "searching the older generations" SEARCH_CONDITION,
    .find = find,
    .concerns = concerns,
};
