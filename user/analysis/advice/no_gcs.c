/* The trace has no GC. Only gctrace's captures say which events were on. */
#include "analysis/advice/findings.h"

static bool find(const struct process_result *process, struct finding *finding)
{
    uint64_t watched_ns = process_watched_ns(process);

    *finding = (struct finding){.figures = {FIGURE("watched", NS, watched_ns)}};
    if (!watched_ns && process->coverage.gc_events.since_ns)
        finding->sentence = "GC events were off: they need the keyword gc, at the level informational.";
    else if (process->lost)
        finding->sentence = "Events were lost, and any GC's were among them.";
    else if (process->coverage.knows_state)
        finding->sentence =
            "No GC ran from its start to its end in the {watched} for which GC events were on.";
    else
        finding->sentence = "It has no GC's events: either they were off, or no GC ran in its {watched}.";
    return !process->totals.count && (process->runtime_events || process->described);
}

const struct finding_kind finding_no_gcs = {
    .name = "no-gcs",
    .rank = RANK_NOT_IN_TOTALS,
    .title = "The trace has no GCs, so it says nothing about them",
    .remedy = {.advice = "Record while the program is busy, with `sudo gctrace run -p PID -o FILE` or "
                         "`dotnet-trace collect -p PID --profile gc-collect`."},
    .condition = "the trace has no GC. It says why, where the trace tells, and how to record some",
    .find = find,
};
