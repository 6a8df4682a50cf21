/* Turns the kernel's records of one target's pauses into events. Each waits for its place among the runtime's
 * events, and may hold those up until its late thread's stack has names. */
#pragma once

#include "source/evidence/late_stacks.h"
#include "source/usdt/order.h"

/* A zeroed struct is ready. */
struct pause_records {
    struct held_pause *list; /* oldest first */
    size_t count;
    struct held_pause *ongoing; /* the news of a pause that lasts, while it waits for names */
    struct late_stacks stacks;
    bool awaiting_names;
};

/* Both return what the order's sink does. */

/* `bytes` follow a ring header of the kind RING_PAUSE. */
int pause_records_add(struct pause_records *records, struct order *order, struct cursor bytes);

/* Releases the order's events and the records among them. `channel` is where to ask for names, or -1. */
int pause_records_release(struct pause_records *records, struct order *order, uint64_t watermark_ns,
                          int channel);

void pause_records_free(struct pause_records *records);
