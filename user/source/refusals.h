/* The processes that a trace has found but could not take. Each is told of once, and tried again at growing
 * intervals for as long as it lives, unless its reason cannot change. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/map.h"

/* A zeroed struct is ready. */
struct refusals {
    struct map by_pid;
    uint64_t missed; /* processes that were gone before they could be taken */
};

/* `result` is the negative errno. Returns whether this is news. */
bool refusals_add(struct refusals *refusals, pid_t pid, int result);
void refusals_remove(struct refusals *refusals, pid_t pid);
/* Forgets the processes that have ended, and calls `retry` for each whose time has come. */
void refusals_review(struct refusals *refusals, void (*retry)(void *context, pid_t pid), void *context);
size_t refusals_opted_out(const struct refusals *refusals);
void refusals_free(struct refusals *refusals);
