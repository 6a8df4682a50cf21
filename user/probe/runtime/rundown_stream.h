/* Has the runtime run itself down, and reads the events of that from the stream. */
#pragma once

#include "clr/enums.h"
#include "nettrace/rows.h"
#include "probe/runtime/self_session.h"

struct rundown_event {
    uint16_t id;
    uint8_t version;
    uint8_t level;
    uint64_t keywords;
    const struct row *row;
};

/* Calls `visit` for each event of the Rundown provider. Blocks in the runtime. */
enum job_outcome rundown_stream_read(struct rundown_request wanted,
                                     void (*visit)(void *context, const struct rundown_event *event),
                                     void *context);
