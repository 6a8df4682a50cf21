/* The flight recorder: keeps each process's recent events within one budget of memory, and sends them to the
 * archive when the process has a long pause or runs out of memory, or on request. */
#pragma once

#include <stdatomic.h>

#include "agent/archive.h"
#include "agent/history.h"
#include "analysis/analysis.h"

/* In rising order of weight, for when one capture serves several. */
enum trigger {
    TRIGGER_SIGNAL,
    TRIGGER_PAUSE,
    TRIGGER_OOM,
    TRIGGER_SNAPSHOT, /* which is a capture apart */
    TRIGGER_COUNT,
};

enum capture_outcome {
    CAPTURE_WRITTEN,
    CAPTURE_SKIPPED, /* by a limit of rate */
    CAPTURE_FAILED,
    CAPTURE_OUTCOME_COUNT,
};

extern const struct enum_names trigger_names, capture_outcome_names;

struct recorder {
    /* Set by the caller, like the archive's limit and folder; the rest is zeroed. */
    uint64_t over_ns;
    uint64_t window_ns;    /* what is kept before the last GC */
    uint64_t interval_ns;  /* between two captures of one process's pauses */
    uint64_t max_bytes;    /* of memory */
    double snapshot_share; /* of a container's limit; 0 for no snapshots */
    /* Told of each capture that was made or failed, on any thread. */
    void (*tell)(void *context, const struct pending_capture *capture, int result);
    void *context;
    struct archive archive;

    struct map recordings; /* by pid */
    uint64_t bytes;
    uint64_t most_bytes;        /* no process has more */
    bool has_due;               /* some capture may be waiting to be made */
    uint64_t crowded_out_bytes; /* dropped from within the window, for want of room */
    uint64_t rate_ns;           /* when all the captures so far will have been earned */
    _Atomic uint64_t captures[TRIGGER_COUNT][CAPTURE_OUTCOME_COUNT];
};

struct observer recorder_observer(struct recorder *recorder);
/* Has a capture made of every process. */
void recorder_request(struct recorder *recorder);
/* Returns what archive_close does. */
size_t recorder_close(struct recorder *recorder);
