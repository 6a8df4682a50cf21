/* A child process that holds one EventPipe session, and passes its stream on.
 *
 * A runtime that exits waits until its sessions' streams have been read. So the reader must never be gctrace
 * itself, which can be stopped or held up by its own output. The relay always reads, and ends the session
 * when gctrace has gone or has fallen too far behind. */
#pragma once

#include "source/source.h"

#define RELAY_START_NS (7 * NS_PER_S)
#define MAX_BACKLOG_MIB 64

/* What comes first from the relay. After a result of 0 the stream follows. */
struct relay_verdict {
    int result;
    uint64_t asked_ns; /* no event is older, on the monotonic clock */
    char runtime_version[32];
    bool is_native_aot;
    struct error error;
};

/* Stores the child's id, and returns a socket that does not block, or -errno. Shutting down its sending side
 * stops the session, whose last events still come. */
int relay_start(pid_t target, const struct source_options *options, pid_t *child);
