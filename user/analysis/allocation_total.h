/* The one total and rate of a process's allocation. */
#pragma once

#include "analysis/result.h"

struct allocation_total {
    enum {
        ALLOCATION_UNKNOWN,
        ALLOCATION_BY_GCS,     /* over the stretches from one GC to the next */
        ALLOCATION_BY_SAMPLES, /* over all the time for which they were on */
    } source;
    uint64_t bytes;
    uint64_t estimated_bytes; /* of those; see allocation_meter.h */
    uint64_t span_ns;
    bool has_rate; /* not if the span is only a moment of the trace */
    uint64_t bytes_per_second;
};

struct allocation_total process_allocation(const struct process_result *process);

/* What the weights of the samples must be multiplied by. Ticks can exceed the heap's growth: older
 * runtimes let several threads report the same tick, and any counts a thread's unused allocation buffer.
 * Random samples stray by chance, so their sum is mended by the stretches whose sizes are exact. */
double process_sample_scale(const struct process_result *process);
