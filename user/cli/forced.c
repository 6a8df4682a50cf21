#include "cli/forced.h"

#include "cli/cli.h"

void forced_check_call(const struct argp_state *state, const struct live *live, bool only_one)
{
    if (!live->targets.pid_count || live->targets.command)
        wrong_call(state, "it needs a running process: give -p PID");
    if (only_one && live->targets.pid_count > 1)
        wrong_call(state, "it takes one process at a time: run it for each, with -p %d, -p %d and so on",
                   live->targets.pids[0], live->targets.pids[1]);
}

static int note_outcome(void *context, const struct process *process)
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

int forced_run(struct live *live, uint32_t wants)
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
