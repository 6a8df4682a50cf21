/* For how much of a trace its events were on, and from that the one total and rate of a process's allocation.
 */
#pragma once

#include "analysis/gc/collections.h"

/* The time for which some kind of event was not to be had. */
struct blind_time {
    uint64_t since_ns; /* 0 while it is */
    uint64_t total_ns;
};

/* A zeroed struct is ready. A trace that does not tell its state is taken to have had the same throughout. */
struct coverage {
    struct blind_time gc_events;
    struct blind_time sampling;
    struct sample_totals samples;
    struct counted counted;
    bool knows_state;
    bool lost_samples;
    bool saw_segment;
    bool saw_start; /* of the runtime */

    uint64_t last_pause_ns;       /* when it ended */
    uint64_t blind_at_pause_ns;   /* gc_events.total_ns then */
    struct allocated between_gcs; /* summed */
};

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

void coverage_note(struct coverage *coverage, const struct event *event);
void coverage_note_pause(struct coverage *coverage, const struct paired_pause *pause);
void coverage_count(struct coverage *coverage, const struct collection *collection);

/* Takes the start of a GC whose number skips some. If no change of state accounts for that, the time since
 * the last pause was blind. */
void coverage_note_unseen_gcs(struct coverage *coverage, uint64_t time_ns);

/* The part of a trace that is not blind. */
uint64_t coverage_seen_ns(const struct blind_time *blind, uint64_t first_ns, uint64_t last_ns);

struct process;

struct allocation_total process_allocation(const struct process *process);

/* What the weights of the samples must be multiplied by. Ticks can exceed the heap's growth: older
 * runtimes let several threads report the same tick, and any counts a thread's unused allocation buffer.
 * Random samples stray by chance, so their sum is mended by the stretches whose sizes are exact. */
double process_sample_scale(const struct process *process);
