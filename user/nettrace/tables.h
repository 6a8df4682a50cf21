/* What a file's events refer to, besides their types: the trace's header, stacks, threads and labels. Each
 * function that reads a block returns 0, -EBADMSG or -ENOMEM. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "clr/event.h"

struct trace_header {
    uint64_t start_ns; /* Unix time */
    uint64_t start_ticks;
    uint64_t ticks_per_second;
    uint32_t pointer_size;
    uint32_t pid;  /* 0 if each thread has its own */
    uint32_t cpus; /* 0 if unknown */
};

int trace_header_read(struct trace_header *header, struct cursor body, uint32_t version);

static inline uint64_t trace_time_ns(const struct trace_header *header, uint64_t ticks)
{
    __int128 since = (int64_t)(ticks - header->start_ticks);

    if (header->ticks_per_second != 1000000000)
        since = since * 1000000000 / header->ticks_per_second;
    return header->start_ns + (uint64_t)since;
}

struct file_thread {
    uint64_t tid;
    uint32_t pid;
    bool numbered;     /* something has said how far its sequence numbers have come */
    uint32_t sequence; /* of its last event */
};

/* A list's values that take the place of the event type's. */
struct labels {
    uint8_t present; /* a bit for each of the rest */
    uint8_t level;
    uint8_t version;
    uint64_t keywords;
};

struct tables {
    struct map threads; /* id or index -> struct file_thread */
    /* These last until the next sequence point. */
    struct map stacks; /* id -> struct cursor */
    struct map labels; /* id -> struct labels, only for lists that change a type */
    struct arena arena;
};

/* Takes over `memory`, which `body` points into. */
int tables_add_stacks(struct tables *tables, void *memory, struct cursor body);
int tables_add_threads(struct tables *tables, struct cursor body, uint32_t default_pid);
int tables_add_labels(struct tables *tables, struct cursor body);

/* A thread that has not been described is one of the default process, with the index for its id. */
struct file_thread *tables_thread(struct tables *tables, uint64_t index, uint32_t default_pid);

/* The type as these labels make it. NULL without memory. */
const struct event_type *tables_relabel(struct tables *tables, uint32_t labels_id,
                                        const struct event_type *type);

size_t tables_bytes(const struct tables *tables);
void tables_end_region(struct tables *tables);
void tables_free(struct tables *tables);
