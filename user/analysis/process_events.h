/* Takes the events that are about a process as a whole: what it is, how whole its trace is, and how it ended.
 */
#pragma once

#include "analysis/result.h"

/* What must be remembered from one event to a later one. A zeroed struct is ready. */
struct process_events {
    uint64_t trigger_tid;   /* the last thread that needed a GC */
    uint32_t forced_number; /* of the last GC that any trace forced, or 0 */
    struct map waiting;     /* tid -> since when it waits for a background GC */
};

void process_events_take(struct process_events *state, struct process_result *process,
                         const struct event *event);
void process_events_free(struct process_events *state);
