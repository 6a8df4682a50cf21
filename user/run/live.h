/* Runs a live trace for a command or the agent: it finds or launches the targets, and goes on until they
 * end, the time is up, or a signal says to stop. */
#pragma once

#include <stdio.h>

#include "run/capture.h"
#include "run/io/output_queue.h"
#include "run/targets.h"
#include "run/trace.h"

/* Other work for the same loop, as the agent and `top` have. */
struct service {
    int fd;
    uint64_t (*serve)(void *context); /* returns when it is next due, whatever the descriptor does */
    void (*requested)(void *context); /* by SIGUSR1. Only a daemon has this, and SIGHUP does not stop that */
    void (*stopping)(void *context);  /* if set, called before the processes' events end */
    void *context;
};

struct live {
    /* From the command line. */
    struct targets targets;
    uint64_t duration_ns; /* 0 for no limit */
    const char *log_path;
    struct capture capture;
    /* Set by the command. Among the trace's wants, WANT_STACKS brings all that naming the frames takes; -o
     * implies it. */
    struct trace trace;
    struct service service; /* if it has `serve` */
    uint32_t
        last_event; /* if not 0, the one after which the command has no more use for a target given by pid */
    bool writes_files;      /* of its own, for whose sake the trace outlives the reader of the output */
    bool streams;           /* each line is a result by itself, so the first replaces an old log */
    const bool *has_result; /* if set, an old log is replaced only if this has come true */
    struct output_queue output_queue;
    bool interrupted; /* by a signal that says to stop */
    bool cut_short;   /* by a failure */
};

/* Opens the output to the log, or to standard output. A failure frees the targets. */
int live_open_output(struct live *live, struct error *error);

/* Returns the exit status, and frees what `live` holds. */
int live_run(struct live *live);
