/* A GC waited long for the threads to stop. */
#include "analysis/advice/findings.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct statistic *slow = &process->totals.long_suspend_ns;

    *finding = (struct finding){
        .sentence =
            "Suspension took {threshold} or more at {slow} of {gcs} GCs, and {longest} at GC {number}.",
        .figures = {FIGURE("threshold", NS, LONG_SUSPENSION_NS), FIGURE("slow", COUNT, slow->count),
                    FIGURE("gcs", COUNT, process->totals.count), FIGURE("longest", NS, slow->max),
                    FIGURE("number", COUNT, slow->max_number)},
        .cost = slow->sum};
    return slow->count != 0;
}

const struct finding_kind finding_long_suspension = {
    .name = "long-suspension",
    .rank = RANK_BY_TIME,
    .title = "Threads were slow to stop",
    .advice = "A thread had no CPU, or was in a long call that the runtime cannot interrupt.",
    .condition = "stopping the threads took 5 ms or more at some GC",
    .find = find,
};
