#include "run/forced_gc.h"

#include "run/io/message.h"

static int note_outcome(void *context, const struct process_result *process)
{
    if (process->forced_number)
        return 0;
    if (process->forcing_outcome == JOB_IN_NO_GC_REGION)
        say("process %u is in a no-GC region, which a GC would end, so none was forced: try again once it "
            "has "
            "called GC.EndNoGCRegion",
            process->pid);
    else if (process->forcing_outcome == JOB_REFUSED)
        say("process %u ran no GC for gctrace: its own full GCs kept coming first, or it is shutting down; "
            "try "
            "again",
            process->pid);
    else
        say("the trace of process %u ended before its GC began", process->pid);
    *(bool *)context = true;
    return 0;
}

int forced_gc_run(struct live *live, uint32_t wants)
{
    bool missed = false;
    struct observer observer = {.ended = note_outcome, .context = &missed};
    int status;

    live->trace.options.wants = WANT_FORCED_GC | wants;
    live->last_event = EVENT_ForcingEnded;
    live->capture.no_stacks = true;
    provider_merge(&live->trace.options.providers[PROVIDER_RUNTIME], &GC_STATE);
    analysis_observe(&live->trace.analysis, &observer);
    status = live_run(live);
    return status || !missed ? status : STATUS_FAILED;
}
