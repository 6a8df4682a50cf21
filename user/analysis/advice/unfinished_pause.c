/* The trace ended within a long pause. */
#include "analysis/advice/findings.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct open_pause *pause = &process->open_pause;

    *finding =
        (struct finding){.sentence = "When last seen it had lasted {elapsed}; {cause}: {evidence}.",
                         .figures = {FIGURE("elapsed", NS, pause->elapsed_ns),
                                     {"cause", UNIT_TEXT, text_of(name_of(&cause_names, pause->cause))},
                                     {"evidence", UNIT_TEXT, text_of(pause->words)}}};
    return pause->begin_ns && pause->words;
}

const struct finding_kind finding_unfinished_pause = {
    .name = "unfinished-pause",
    .rank = RANK_NOT_IN_TOTALS,
    .title = "A pause had not ended",
    .remedy = {.advice = "It is in none of the totals. Each report of it has any late thread's stack.",
               .command = "sudo gctrace run -p PID"},
    .condition = "a pause had lasted over a second, and had not ended when the events did",
    .find = find,
};
