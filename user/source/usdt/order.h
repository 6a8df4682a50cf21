/* Puts one target's records back in order of time. They arrive in batches by kind and through two rings, and
 * wait here until a watermark says that nothing older can follow. */
#pragma once

#include "base/time_heap.h"
#include "clr/event.h"
#include "gctrace/batch.h"

/* Past this the oldest records go on without waiting, so that no target can make the loader grow. */
#define ORDER_MAX_HELD_BYTES ((size_t)8 * 1024 * 1024)

struct order {
    const struct event_sink *sink;
    uint32_t pid;
    uint64_t clock_shift_ns; /* adding it, modulo 2^64, turns the target's time into Unix time */
    uint64_t start_ns;       /* on the target's clock, like the next: when the trace began */
    uint64_t released_ns;    /* the time of the last record that went on */
    uint64_t too_early;      /* records that were staged for another consumer before the trace began */
    uint64_t unusable; /* records that were malformed, found no memory, or came after newer ones went on */

    struct time_heap heap; /* of records, each owned by its batch */
    size_t held_bytes;
    size_t more_bytes; /* that it may hold beyond the limit, for copies of stacks */
};

/* `bytes` are a struct batch and its records, as the target made them. Returns what the sink does. */
int order_add(struct order *order, struct cursor bytes);

/* Takes the loader's own events, whose times are on the target's clock, and puts them among the records. One
 * that comes too late goes on next. */
struct event_sink order_own_sink(struct order *order);

/* Sends on the records that are older than the watermark. Returns what the sink does. */
int order_release(struct order *order, uint64_t watermark_ns);

void order_free(struct order *order);
