/* A session on the process's own diagnostics socket that is stopped at once, and so streams just a rundown.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct self_session {
    int stream; /* nettrace */
    int stop;   /* the request to stop, whose reply comes only after the stream has been read */
};

/* False if the process has no such socket, or its runtime refuses. Before .NET 9 the keywords are the
 * runtime's choice. */
bool self_session_open(struct self_session *session, uint64_t keywords, unsigned runtime_major);
void self_session_close(struct self_session *session);
