/* The inside of a libgctrace trace. gctrace's own commands run theirs through the public calls too, and set
 * these members first for what the API leaves out: observers of the whole analysis, stacks, and forced GCs.
 */
#pragma once

#include <limits.h>

#include "analysis/analysis.h"
#include "gctrace.h"
#include "source/usdt/usdt_source.h"
#include "symbols/symbolizer.h"

/* A zeroed one is a trace with no provider on and no callback. */
struct gctrace {
    struct gctrace_options given;
    struct session_options options; /* gctrace_start fills in the library, the sink and the defaults */
    char library[PATH_MAX];
    GROWING(pid_t, pids); /* to be added at the next turn */
    bool takes_all;
    struct session *session; /* NULL until the start */
    struct symbolizer symbolizer;
    struct analysis analysis;
    struct observer callbacks;
    const struct event *event; /* the one that on_event has been given, and its fields once decoded */
    struct json_object *fields;
    bool busy; /* in a call that runs callbacks */
    bool finished;
    struct error absence; /* of a container or cgroup that was asked for, until that has been told */
    struct error error;
};

/* The observer that calls the trace's public callbacks. */
struct observer callbacks_observer(struct gctrace *trace);
/* Stops tracing, and keeps the analysis. */
void trace_stop(struct gctrace *trace);
/* Like gctrace_free, for a trace that is not on the heap. */
void trace_release(struct gctrace *trace);
