/* What a process's GC has done of late, for those who watch it for days. It keeps the totals of two periods
 * that overlap, so that the older always has from one to two intervals. */
#pragma once

#include "analysis/result.h"

struct recent_period {
    uint64_t began_ns;
    uint64_t watched_before_ns;
    uint64_t exceptions_before;
    struct gc_totals totals;
};

/* A zeroed one with an interval is ready. */
struct recent {
    uint64_t interval_ns;
    struct recent_period older, newer;
};

/* Whether to advance at that event. Samples of memory come also while no GC does. */
static inline bool recent_takes(const struct event *event)
{
    return event->type->key == EVENT_GCStart || event->type->key == EVENT_Memory;
}

void recent_advance(struct recent *recent, const struct process_result *process);
void recent_add(struct recent *recent, const struct collection *collection);

/* Makes `view` a result that has only those GCs. It borrows all else from `process`, and is not to be freed.
 */
void recent_view(const struct recent *recent, const struct process_result *process,
                 struct process_result *view);
