/* Turns the kernel's records of one target's pauses into events. Each waits for its place among the runtime's
 * events, and may hold those up until its late thread's stack has names. */
#pragma once

#include "clr/own_events.h"
#include "source/evidence/late_stacks.h"

/* What a source offers of its events of one process, so that the records can go among them. Times are on the
 * target's clock. */
struct host_stream {
    /* Sends on the events that are older than that. */
    int (*release)(void *context, uint64_t watermark_ns);
    /* Where an event goes that is to follow those. */
    struct event_origin (*position)(const void *context);
    void *context;
    uint64_t clock_shift_ns;     /* adding it, modulo 2^64, gives Unix time */
    struct method_finder finder; /* without `ask` once the process cannot answer */
};

/* A zeroed struct is ready. */
struct pause_records {
    struct held_pause *list; /* oldest first */
    size_t count;
    struct held_pause *ongoing; /* the news of a pause that lasts, while it waits for names */
    struct late_stacks stacks;
    bool awaiting_names;
};

/* Both return what the stream's sink does. */

/* `bytes` follow a ring header of the kind RING_PAUSE. */
int pause_records_add(struct pause_records *records, const struct host_stream *stream, struct cursor bytes);

/* Releases the stream's events and the records among them. */
int pause_records_release(struct pause_records *records, const struct host_stream *stream,
                          uint64_t watermark_ns);

void pause_records_free(struct pause_records *records);
