/* The sink for any source's events. It makes a result of each process's events, and tells observers as it
 * goes.
 */
#pragma once

#include "analysis/result.h"
#include "base/map.h"

/* A pause that has lasted long, and has not ended. */
struct ongoing_pause {
    uint64_t begin_ns;
    uint64_t elapsed_ns;
    uint32_t phase;
    struct explanation explanation;
};

/* Each callback may be NULL, and returns 0 or a negative errno that stops the source. A process's `started`
 * comes first and its `ended` last. */
struct observer {
    int (*started)(void *context, const struct process_result *process);
    int (*event)(void *context, const struct process_result *process, const struct event *event);
    int (*collection)(void *context, const struct process_result *process,
                      const struct collection *collection);
    int (*pause)(void *context, const struct process_result *process, const struct paired_pause *pause,
                 const struct explanation *explanation);
    int (*ongoing)(void *context, const struct process_result *process, const struct ongoing_pause *pause);
    int (*ended)(void *context, const struct process_result *process);
    int (*tick)(void *context); /* at least twice a second, from a live source only */
    void *context;
    struct observer *next;
};

/* Takes over the result of each process that has ended, and returns 0 or a negative errno. */
struct result_sink {
    int (*take)(void *context, struct process_result *process);
    void *context;
};

struct analysis {
    /* What the results are to have besides their totals. */
    bool counts_objects;
    bool profiles_allocations;
    struct profile_options profile;
    bool logs_gcs;
    bool logs_words; /* of their causes */
    uint64_t least_logged_pause_ns;
    /* Keeps few points of memory's course and no histogram of pauses, so a summary cannot be written. */
    bool keeps_little;
    struct result_sink results; /* without one, a result is freed after the observers have seen it */

    struct observer *observers;
    struct map processes;
    bool log_failed;
    /* Over all processes, also those that have ended. */
    uint64_t processes_seen;
    uint64_t events_lost;
    uint64_t oom_kills;
};

/* A zeroed analysis is ready. Observers are told in the order in which they were added. */
void analysis_observe(struct analysis *analysis, struct observer *observer);
struct event_sink analysis_sink(struct analysis *analysis);
int analysis_tick(struct analysis *analysis);
void analysis_free(struct analysis *analysis);
