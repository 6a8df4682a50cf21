/* Writes GCs and pauses in the Trace Event format, which Perfetto and chrome://tracing open. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

struct timeline {
    FILE *out;
    uint64_t start_ns;
    bool has_events;
};

struct observer timeline_begin(struct timeline *timeline, FILE *out);

/* Returns 0 or -errno. */
int timeline_end(struct timeline *timeline);
