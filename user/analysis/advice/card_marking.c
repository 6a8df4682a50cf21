/* Young GCs search much of the older generations. */
#include "analysis/advice/findings.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    return find_search(process, finding, WORK_CARDS, MARK_CARDS);
}

const struct finding_kind finding_card_marking = {
    .name = "card-marking",
    .rank = RANK_BY_TIME,
    .title = "Young GCs search old objects for references to new ones",
    .advice = "Each store of a new object in an old one, such as a large cache or array, makes the next GCs "
              "search there. Change old objects in place, or keep structs in them. `sudo gctrace heap -p "
              "PID` shows the large collections.",
    .condition = "searching the older generations" SEARCH_CONDITION,
    .find = find,
};
