/* One process's events, from an EventPipe session on its diagnostics socket. */
#pragma once

#include "clr/enums.h"
#include "nettrace/reader.h"
#include "source/eventpipe/relay.h"
#include "symbols/live/aot_types.h"

/* A zeroed one is none. It must not move once it has started. */
struct session {
    enum {
        SESSION_NONE,
        SESSION_STARTING,
        SESSION_REFUSED, /* the verdict says why */
        SESSION_STREAMING,
        SESSION_ENDED,
    } stage;
    bool is_whole; /* its stream came to the end that the runtime gave it */
    pid_t pid;
    pid_t relay;
    int fd;
    int epoll;
    const struct event_sink *sink;
    struct event_sink from_reader;
    struct reader *reader;
    uint64_t heard_ns; /* on the monotonic clock: when bytes last came, or it was started or stopped */
    uint64_t last_ns;  /* the time of the process's last event */
    uint64_t stop_ns;  /* on the monotonic clock: when it was told to stop, or 0 */
    uint64_t passed;
    uint64_t lost;
    bool awaits_walk;       /* in the GC that the start of the session forces */
    uint32_t forced_number; /* of that GC, until it has ended */
    struct aot_types types;
    int failure; /* of the sink */
    struct relay_verdict verdict;
};

/* `epoll` is woken, with NULL as data, whenever there is something to advance on. */
void session_start(struct session *session, pid_t pid, const struct source_options *options, int epoll);

/* Takes the verdict, or else sends on the events that have come. Returns what the sink does. */
int session_advance(struct session *session);

/* It then ends with its last events, or after a second without any, or five in all. */
void session_stop(struct session *session);

void session_free(struct session *session);
