/* For how much of a trace its events were on. */
#pragma once

#include "analysis/gc/collections.h"
#include "clr/samples.h"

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

    uint64_t last_pause_ns;     /* when it ended */
    uint64_t blind_at_pause_ns; /* gc_events.total_ns then */
};

void coverage_note(struct coverage *coverage, const struct event *event);
void coverage_note_sample(struct coverage *coverage, uint32_t key, const struct allocation_sample *sample);
void coverage_note_pause(struct coverage *coverage, const struct paired_pause *pause);

/* Takes the start of a GC whose number skips some. If no change of state accounts for that, the time since
 * the last pause was blind. */
void coverage_note_unseen_gcs(struct coverage *coverage, uint64_t time_ns);

/* The part of a trace that is not blind. */
uint64_t coverage_seen_ns(const struct blind_time *blind, uint64_t first_ns, uint64_t last_ns);
