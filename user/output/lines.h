/* The line-by-line output of a trace: a header for each process, a line for each GC or event, and a summary.
 */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "clr/own_events.h"

struct lines {
    FILE *out;
    bool events;
    bool findings; /* in JSON, before each summary */
    uint64_t min_pause_ns;
    bool heading_written;
};

struct observer lines_as_text(struct lines *lines);
struct observer lines_as_json(struct lines *lines);

/* The "process" line. `why_not` is NULL for a process that can be traced. */
struct json_object *json_description(uint32_t pid, const struct description *description,
                                     const char *why_not);
