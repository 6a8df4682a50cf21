#include "cli/forced.h"

#include "cli/cli.h"
#include "gctrace/control.h"

struct forced {
    struct live *live;
    bool failed;
};

void forced_check_call(const struct argp_state *state, const struct live *live, bool only_one)
{
    if (!live->targets.pid_count || live->targets.command)
        wrong_call(state, "it needs a running process: give -p PID");
    if (only_one && live->targets.pid_count > 1)
        wrong_call(state, "it takes one process at a time: run it for each, with -p %d, -p %d and so on",
                   live->targets.pids[0], live->targets.pids[1]);
}

static int note_answer(void *context, const struct process *process, const struct event *event)
{
    (void)process;
    ((struct forced *)context)->live->targets_done += event->type->key == EVENT_ForcingEnded;
    return 0;
}

static int note_outcome(void *context, const struct process *process)
{
    if (process->forced_number)
        return 0;
    say(process->forcing_outcome == JOB_REFUSED ? "process %u ran no GC for gctrace: its own full GCs kept "
                                                  "coming first, or it is shutting down; try again"
                                                : "the trace of process %u ended before its GC began",
        process->pid);
    ((struct forced *)context)->failed = true;
    return 0;
}

int forced_run(struct live *live, uint32_t flags)
{
    struct forced forced = {.live = live};
    struct observer observer = {.event = note_answer, .ended = note_outcome, .context = &forced};
    int status;

    live->trace.options.flags = STATE_COLLECT | flags;
    live->capture.no_stacks = true;
    provider_merge(&live->trace.options.providers[PROVIDER_RUNTIME], &GC_STATE);
    analysis_observe(&live->trace.analysis, &observer);
    status = live_run(live);
    return status || !forced.failed ? status : STATUS_FAILED;
}
