/* The kernel killed the process for want of memory. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

#define AT_LIMIT "It met the limit of {limit} of cgroup {cgroup}. "
#define AT_OTHER_LIMIT "It met a cgroup's limit of {limit}. "
#define AT_MACHINE "The machine's memory ran out. "
#define GROWN \
    "What had grown most was {part}, by {grown} in {span}; {unseen} more came after the last sample."
#define UNSEEN \
    "No part had grown much by the last sample, which was {age} earlier, and {unseen} came after that."

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_log *log = &process->memory;
    const struct culprit *culprit = &log->kill.culprit;
    bool has_culprit = log->kill.is_known && culprit->grower != NO_GROWER;

    *finding = (struct finding){
        .figures = {FIGURE("limit", BYTES, log->kill.limit_bytes), TEXT_FIGURE("cgroup", log->cgroup),
                    TEXT_FIGURE("part", grower_name(culprit->grower)),
                    FIGURE("grown", BYTES, culprit->grown_bytes), FIGURE("span", NS, culprit->span_ns),
                    FIGURE("unseen", BYTES, culprit->unseen_bytes),
                    FIGURE("age", NS, saturating_sub(log->kill.time_ns, log->sample.taken_ns))},
        .remedy.advice = has_culprit ? advice_on(culprit->grower) : NULL};
    if (!log->kill.is_known)
        finding->sentence = "The trace has no account of its memory.";
    else if (!log->samples)
        finding->sentence = log->kill.limit_bytes ? AT_OTHER_LIMIT "Its memory had not been sampled."
                                                  : AT_MACHINE "Its memory had not been sampled.";
    else if (!log->kill.limit_bytes)
        finding->sentence = has_culprit ? AT_MACHINE GROWN : AT_MACHINE UNSEEN;
    else if (log->kill.limit_bytes == log->sample.container.limit_bytes)
        finding->sentence = has_culprit ? AT_LIMIT GROWN : AT_LIMIT UNSEEN;
    else
        finding->sentence = has_culprit ? AT_OTHER_LIMIT GROWN : AT_OTHER_LIMIT UNSEEN;
    return process->oom_killed;
}

const struct finding_kind finding_oom_killed = {
    .name = "oom-killed",
    .rank = RANK_KILLED,
    .is_of_memory = true,
    .title = "The kernel killed the process for want of memory",
    .remedy = {.advice = "Raise the limit, or watch it again with more samples.",
               .command = "sudo gctrace memory -- COMMAND"},
    .condition = "the kernel killed the process. It names the limit, and the part that had grown",
    .find = find,
};
