/* A session on the process's own diagnostics socket that is stopped at once, and so streams just a rundown.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rundown_request {
    uint64_t keywords; /* before .NET 9 they are the runtime's choice */
    unsigned runtime_major;
    /* The runtime holds the whole rundown before it streams it. It takes as much of this as it needs, and
     * drops the events that do not fit. */
    uint32_t buffer_megabytes;
};

struct self_session {
    int stream; /* nettrace */
    int stop;   /* the request to stop, whose reply comes only after the stream has been read */
};

/* False if the process has no such socket, or its runtime refuses. */
bool self_session_open(struct self_session *session, struct rundown_request wanted);
void self_session_close(struct self_session *session);
