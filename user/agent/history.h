/* One process's recent events, in memory. The oldest are dropped a chunk at a time, but for those that later
 * events need: the description of the process, what gives names to frames, and the state in force. Samples of
 * memory are kept apart and thinned, so that a capture shows a growth of days. */
#pragma once

#include "base/buffer.h"
#include "clr/own_events.h"

#define HISTORY_CHUNK_BYTES ((size_t)16 * 1024)

struct chunks {
    struct chunk *list; /* oldest first */
    size_t bytes;
};

/* The last dropped event of a kind that holds until the next. */
struct last_event {
    struct event_type type;
    uint8_t payload[sizeof(struct clr_Settings)];
    size_t size; /* 0 if there was none */
};

struct kept_sample {
    uint64_t time_ns;
    struct chunks events; /* its Memory, and if it is the last the mappings before that */
};

/* A zeroed history is empty. */
struct history {
    struct chunks recent;
    struct chunks lasting;
    uint64_t names_dropped;
    uint64_t dropped_until_ns;
    struct last_event runtime_state;
    struct last_event clock_step;
    struct last_event settings;
    GROWING(struct kept_sample, samples);
    struct chunks coming; /* the mappings of the next sample */
};

/* Returns 0 or -ENOMEM. */
int history_add(struct history *history, const struct event *event);
/* Drops the chunks in which every event is older than that. */
int history_drop_before(struct history *history, uint64_t time_ns);
/* Drops one chunk of the recent events, or of the names if `names` or there is no other. Returns 1 if there
 * was none to drop, or -ENOMEM. */
int history_shrink(struct history *history, bool names);
/* When the recent events begin. */
uint64_t history_start_ns(const struct history *history);
/* Sends all to the sink, with any dropped names as lost events. Returns what the sink does. */
int history_replay(const struct history *history, uint32_t pid, const struct event_sink *sink);
void history_free(struct history *history);

static inline size_t history_bytes(const struct history *history)
{
    return history->recent.bytes + history->lasting.bytes;
}
