/* What the runtime has counted as allocated from one GC's end to the next. Around a background GC the sizes
 * in its events hide some of that. */
#pragma once

#include <stdatomic.h>

#include "clr/payloads.h"
#include "probe/runtime/runtime_calls.h"

/* A zeroed struct is ready, and tells nothing until it has a counter. The runtime fires one GC's start or end
 * at a time. */
struct counted_bytes {
    allocation_counter *_Atomic counter;
    uint64_t total;
    bool was_rising;
    uint32_t background_number; /* of the one that is running, or 0 */
    bool after_background;
};

/* Call this before the session that gives GCs starts. */
void counted_bytes_start(struct counted_bytes *counted, allocation_counter *counter);

/* For each event. Returns true, and stores what to say, at the end of a GC that a background GC concerns. */
bool counted_bytes_note(struct counted_bytes *counted, uint32_t key, const struct payload *payload,
                        struct clr_CountedBytes *news);
