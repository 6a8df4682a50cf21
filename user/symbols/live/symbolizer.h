/* Stands between a live source and its sink, and makes the stream carry the names that its stacks need, so
 * that nothing after it, and no reader of a capture, needs the process or its files:
 *  - it takes out frames that are not managed code, unless the event is a native allocation;
 *  - it unwinds the stack of a native allocation, and describes each native frame before its first stack;
 *  - for a profile, it adds the source line of each managed frame;
 *  - before the first stack with a ReadyToRun method, it adds a load event for that method;
 *  - it marks the rundown's methods as a start's, since PerfView applies an end's only to what came before.
 */
#pragma once

#include "base/map.h"
#include "clr/event.h"

/* A zeroed struct with a sink is ready. */
struct symbolizer {
    struct event_sink sink;
    bool type_arguments; /* also add those of the rundown's precompiled generic methods */
    bool profiles;       /* it is needed for source lines and for native allocations */
    struct map processes;
};

struct event_sink symbolizer_sink(struct symbolizer *symbolizer);
void symbolizer_free(struct symbolizer *symbolizer);
