/* Finds a moment at which no GC is under way. The runtime walks the heap in every blocking GC that ends while
 * a forced one is waited for, and that waits for all of a background GC. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "clr/payloads.h"

/* A zeroed struct is ready. */
struct gc_activity {
    _Atomic uint32_t paused; /* a futex */
    atomic_bool awaited;
    atomic_bool in_background;
};

/* For each event, on the thread that fires it. */
void gc_activity_note(struct gc_activity *activity, uint32_t key, const struct payload *payload);

/* These return when no background GC is under way, and no pause, or when that takes too long. */
void gc_activity_await_background(struct gc_activity *activity);
void gc_activity_await_restart(struct gc_activity *activity);
