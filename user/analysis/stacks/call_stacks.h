/* Gives names to the stacks of a process's events. A frame is tied to its code when its sample comes if it
 * can be, and otherwise at the end, by which time a rundown may have come. */
#pragma once

#include "analysis/stacks/frame_names.h"
#include "analysis/stacks/profile.h"
#include "symbols/identities.h"
#include "symbols/universal.h"

/* Past this, further stacks are counted together. */
#define MAX_STACKS 2000000

/* A zeroed struct is ready. */
struct call_stacks {
    struct identities identities;
    struct universal universal;
    struct map native_code; /* return address -> pointer to its current description */
    uint64_t native_changes;
    struct map calls;      /* an address with the code that was there -> struct call */
    struct map by_address; /* good until an address changes its meaning */
    uint64_t changes_seen;
    struct map stacks;
};

/* For the events that describe code. Returns 0 or -ENOMEM. */
int call_stacks_take(struct call_stacks *stacks, const struct event *event);

/* Equal stacks give the same pointer. NULL without memory. */
const struct call_stack *call_stacks_of(struct call_stacks *stacks, const struct event *event);

/* Call this after the last event, and before the next function. */
void call_stacks_finish(struct call_stacks *stacks);

/* Stores up to MAX_FRAMES places, innermost first, and returns how many, or -ENOMEM. Unless `raw`, they are
 * as frame_names.h says. Always give it the same profile and choice. */
int call_stacks_name(struct call_stacks *stacks, const struct call_stack *stack, struct profile *profile,
                     bool raw, struct place **places);

void call_stacks_free(struct call_stacks *stacks);
