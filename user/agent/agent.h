/* gctrace agent: traces processes as they come and go, serves their metrics, and keeps a flight recorder. */
#pragma once

#include "agent/recorder.h"
#include "agent/server.h"
#include "base/util.h"
#include "format/prometheus/metrics.h"
#include "run/live.h"

#define DEFAULT_FOLDER "/var/lib/gctrace"

struct agent {
    /* From the command line, like the recorder's limits and folder. */
    struct live live;
    struct endpoint endpoint;
    bool no_recorder;
    bool has_recorder_option;
    bool stacks;

    struct server server;
    struct metrics metrics;
    struct recorder recorder;
    struct map switched_off; /* the pids whose GC events someone has turned off */
    uint64_t trimmed_ns;
};

/* Sets the defaults. The agent must not be on the stack, since the archive's thread may still be stuck on its
 * disk when the program ends. Both return the exit status. */
int agent_init(struct agent *agent);
int agent_main(struct agent *agent);
