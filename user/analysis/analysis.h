/* The sink for any source's events. It keeps each process's analysis, and tells observers what comes of it.
 */
#pragma once

#include "analysis/process.h"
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
    int (*started)(void *context, const struct process *process);
    int (*event)(void *context, const struct process *process, const struct event *event);
    int (*collection)(void *context, const struct process *process, const struct collection *collection);
    int (*pause)(void *context, const struct process *process, const struct paired_pause *pause,
                 const struct explanation *explanation);
    int (*ongoing)(void *context, const struct process *process, const struct ongoing_pause *pause);
    int (*ended)(void *context, const struct process *process);
    int (*tick)(void *context); /* at least twice a second, from a live source only */
    void *context;
    struct observer *next;
};

struct analysis {
    bool counts_objects;
    struct observer *observers;
    struct map processes;
    uint64_t processes_seen;
};

/* A zeroed analysis is ready. Observers are told in the order in which they were added. */
void analysis_observe(struct analysis *analysis, struct observer *observer);
struct event_sink analysis_sink(struct analysis *analysis);
int analysis_tick(struct analysis *analysis);
void analysis_free(struct analysis *analysis);
