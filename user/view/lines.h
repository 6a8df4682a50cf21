/* The line-by-line output of a trace: a header for each process, a line for each GC or event, and a summary.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct lines {
    FILE *out;
    bool json;
    bool events;
    bool findings;    /* in JSON before each summary, and in text after it */
    bool only_memory; /* among those */
    uint64_t min_pause_ns;
    bool heading_written;
};
