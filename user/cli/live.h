/* Runs a live trace for a command: opens the session, finds or launches the targets, and goes on until they
 * end, the time is up, or a signal says to stop. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "cli/capture.h"
#include "cli/outlet.h"
#include "cli/targets.h"
#include "session/session.h"
#include "symbols/namer.h"

struct live {
    /* From the command line. */
    struct targets targets;
    uint64_t duration_ns; /* 0 for no limit */
    uint32_t ring_bytes;
    const char *log_path;
    struct capture capture;

    /* Set by the command. */
    struct provider_state providers[PROVIDER_COUNT];
    bool names;       /* stacks, and all that naming their frames takes; -o implies it */
    bool causes;      /* the kernel's evidence on each pause */
    uint32_t forcing; /* STATE_COLLECT and STATE_WALK */
    struct namer namer;
    size_t targets_done;     /* of those given by pid, how many the command has no more use for */
    struct session *session; /* while live_run runs */
    struct analysis analysis;
    struct outlet outlet;
};

/* A child parser for TARGET, --duration, --ring-size, --log and -o, whose input is a struct live. */
extern const struct argp live_parser;

/* For a command that can also read a file: whether an argument is that file's name, and not a target. */
bool live_takes_for_file(const struct argp_state *state, const char *argument);

/* Ends the program if an option of a live trace was given along with that file. */
void live_refuse_options(const struct argp_state *state, const struct live *live, const char *path);

/* Opens the outlet to the log, or to standard output. */
int live_open_output(struct live *live, struct error *error);

/* Returns the exit status, and frees what `live` holds. */
int live_run(struct live *live);
