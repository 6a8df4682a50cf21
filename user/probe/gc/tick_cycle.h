/* Notices that AllocationTicks repeat. The runtime counts a fixed number of bytes from each tick, so in a
 * strictly periodic program the ticks can fall on the same few objects for ever and miss the others. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "clr/payloads.h"

#define RECENT_TICKS 64

/* A zeroed struct is ready. Threads may race in it, which costs a tick at worst. */
struct tick_cycle {
    _Atomic uint64_t recent[RECENT_TICKS]; /* hashes */
    _Atomic uint32_t count;
    _Atomic uint32_t repeats; /* a bit for each of the last ticks, set if it was like a recent one */
    atomic_bool is_sought;
    atomic_bool was_found;
};

/* What was found is kept for as long as anyone seeks it. */
void tick_cycle_seek(struct tick_cycle *cycle, bool is_sought);

/* Returns true for the one tick with which the cycle is found. */
bool tick_cycle_note(struct tick_cycle *cycle, const struct clr_GCAllocationTick *tick);
