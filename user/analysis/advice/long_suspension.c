/* A GC waited long for the threads to stop. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct statistic *slow = &process->totals.long_suspend_ns;

    *finding = (struct finding){
        .sentence =
            "Suspension took {threshold} or more at {slow} of {gcs} GCs, and {longest} at GC {number}.",
        .figures = {FIGURE("threshold", NS, LONG_SUSPENSION_NS), FIGURE("slow", COUNT, slow->count),
                    FIGURE("gcs", COUNT, process->totals.count), FIGURE("longest", NS, slow->max),
                    FIGURE("number", COUNT, slow->max_number)},
        .cost = process->totals.undelayed_suspend_ns};
    return slow->count && (is_percent_of_time(process, slow->sum, 1) || slow->max >= LONG_PAUSE_NS);
}

static bool concerns(const struct collection *collection)
{
    return collection->gc.suspend_ns >= LONG_SUSPENSION_NS;
}

const struct finding_kind finding_long_suspension = {
    .name = "long-suspension",
    .rank = RANK_BY_TIME,
    .title = "Threads were slow to stop",
    .remedy = {.advice = "A thread had no CPU, or was in a long call that the runtime cannot interrupt, such "
                         "as one marked SuppressGCTransition. The worst pauses name the thread and its "
                         "method: let that call be an ordinary one.",
               .price = "An ordinary call of native code takes some nanoseconds more.",
               .command = SEE_LONG_PAUSES},
    .condition =
        "stopping the threads took 50 ms at some GC, or the times that it took 5 ms add up to 1% of all time",
    .find = find,
    .concerns = concerns,
};
