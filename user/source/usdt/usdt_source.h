/* A live trace: the source that turns running processes into events. It never blocks for long and never
 * prints: poll its descriptor, and call session_process when that is readable. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "clr/event.h"
#include "target/selection.h"

#define DEFAULT_RING_BYTES (8U * 1024 * 1024)
/* With KEYWORD_MOVEMENT, one GC of a fragmented heap tells of millions of ranges at once. */
#define MOVEMENT_RING_BYTES (64U * 1024 * 1024)

enum follow {
    FOLLOW_NONE,     /* only the processes that are added */
    FOLLOW_CHILDREN, /* also this process's descendants, and whatever starts with the session's token */
    FOLLOW_SELECTED, /* also every .NET process that the selection takes, present and future */
};

struct session_options {
    const char *library;
    uid_t
        trusted_uid; /* a library in a target may be this user's, root's, or that of the owner of `library` */
    struct provider_state providers[PROVIDER_COUNT];
    uint32_t flags;         /* STATE_STACKS, STATE_COLLECT and STATE_WALK */
    bool causes;            /* gather the kernel's evidence on each pause */
    uint64_t late_stack_ns; /* and the stack of a thread that is this late to stop, if it is late at all */
    uint32_t ring_bytes;
    uint64_t tick_ns; /* how often the rings and the state map are looked at; 0 for the default */
    enum follow follow;
    struct selection selection; /* stays the caller's */
    struct event_sink sink;
    /* Told of each process that cannot be traced, or with pid 0 of a trouble that the trace survives. */
    void (*complain)(void *context, pid_t pid, int result, const struct error *error);
    void *complain_context;
};

struct session;

int session_open(struct session **opened, const struct session_options *options, struct error *error);

/* Stops tracing. Processes that were not ended by session_finish get no last event. */
void session_close(struct session *session);

uint64_t session_token(const struct session *session);
int session_fd(const struct session *session);

/* Begins to trace a process. The outcome comes later: as its first event, or as a complaint. */
void session_add(struct session *session, pid_t pid);

/* Replaces a provider's state for one target, or with pid 0 for all. */
int session_set_provider(struct session *session, pid_t pid, enum provider provider,
                         const struct provider_state *state, struct error *error);

/* Does what is due. Returns 0, or the first failure of the sink. */
int session_process(struct session *session);

bool session_has(const struct session *session, pid_t pid);
/* Processes that are traced or about to be. */
size_t session_targets(const struct session *session);

struct session_counts {
    size_t traced;
    size_t starting;
    /* Of the processes that the session has found by itself. */
    size_t refused;
    size_t opted_out;
    uint64_t missed; /* in all: they ended before they could be traced, or their start went unnoticed */
};

struct session_counts session_count(const struct session *session);

/* Collects what the targets still hold, waiting half a second at most, and ends each one's events. */
int session_finish(struct session *session);
