#include "view/heap_report.h"

const char *heap_flaw_words(const struct heap_report *report)
{
    enum heap_flaw flaw = report->snapshot->graph.flaw;

    if (flaw == FLAW_TOO_LARGE)
        return "the heap is past the limit of 1,000 million objects, 3,000 million references, 50 million "
               "roots or 2 million types";
    if (report->process->lost || flaw == FLAW_HOLE)
        return "events of the walk were lost";
    if (report->process->tail == TAIL_COMPLETE && flaw == FLAW_GIVEN_UP)
        return "gctrace was stopped or too slow, so the process went on without it; try again, with -o on a "
               "faster disk";
    return report->process->tail == TAIL_KILLED ? "the process was killed or crashed during the walk"
                                                : "the trace ended before the walk did";
}
