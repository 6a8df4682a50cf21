/* A live trace: a source, and the analysis of its events. The commands, the agent and libgctrace each run
 * one. It never prints. A function that fails returns a negative errno, and leaves its message in `error`. */
#pragma once

#include <limits.h>

#include "analysis/analysis.h"
#include "source/source.h"
#include "symbols/live/symbolizer.h"

/* A zeroed one has no provider on. Set the options and add observers to the analysis, and then start it. */
struct trace {
    struct source_options options; /* trace_start fills in the library, the sink and the defaults */
    char library[PATH_MAX];
    bool takes_all; /* every .NET process, present and future */
    bool no_bpf;    /* so there is no library either */
    struct symbolizer symbolizer;
    struct analysis analysis;

    struct source *source; /* NULL until the start */
    GROWING(pid_t, pids);  /* to be added at the next turn */
    struct error absence;  /* of a container or cgroup that was asked for, until that has been told */
    struct error error;
};

/* Before or after the start. It waits for the next turn, so that no observer runs anywhere else. */
int trace_add_pid(struct trace *trace, pid_t pid);

/* For one target, or with pid 0 for all. Before the start there is no target. */
int trace_set_provider(struct trace *trace, pid_t pid, enum provider provider,
                       const struct provider_state *state);

int trace_start(struct trace *trace);

/* Take a turn whenever this is readable. It is -1 before the start. */
int trace_fd(const struct trace *trace);
int trace_take_turn(struct trace *trace);

struct source_counts trace_count(const struct trace *trace);

/* Collects what the targets still hold, and ends each one's events. */
int trace_finish(struct trace *trace);

/* Stops tracing, and keeps the analysis. */
void trace_stop(struct trace *trace);
void trace_free(struct trace *trace);
