/* The shape of the frame that goes with a return address. The runtime is asked once for each address, and the
 * answer is kept in a table that all threads share without a lock. */
#pragma once

#include "clr/prologue.h"
#include "probe/unloads.h"

#define FRAME_SHAPE_BITS 13

struct frame_shapes {
    struct com_object *info;
    const struct unloads *unloads;
    _Atomic uint32_t unloads_seen;
    _Atomic uint64_t table[1 << FRAME_SHAPE_BITS];
};

void frame_shapes_init(struct frame_shapes *shapes, struct com_object *info, const struct unloads *unloads);

/* Call this before a walk: an unload frees addresses for other code. */
void frame_shapes_refresh(struct frame_shapes *shapes);

/* For an address on the calling thread's own stack. False if it is not in managed code. */
bool frame_shapes_find(struct frame_shapes *shapes, uintptr_t return_address, struct frame_shape *shape);

/* The body of live managed code that holds the address. */
bool code_around(struct com_object *info, uintptr_t address, struct code_range *code);
