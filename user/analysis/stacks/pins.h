/* The stacks that made the handles which now pin objects, from the runtime's handle events. */
#pragma once

#include "analysis/stacks/call_stacks.h"

/* A zeroed struct is ready. */
struct pins {
    struct call_stacks stacks;
    struct map by_handle; /* -> pointer to its call stack */
    bool is_frozen;       /* set by the caller, once later handles no longer matter */
    struct profile names;
    struct map texts; /* call stack -> its text */
};

/* For each event. Returns 0 or -ENOMEM. */
int pins_take(struct pins *pins, const struct event *event);

/* After the last event: the frames, innermost first, with a line feed after each. Equal stacks give the same
 * pointer. NULL if that is not known. */
const char *pins_stack(struct pins *pins, uint64_t handle);

void pins_free(struct pins *pins);
