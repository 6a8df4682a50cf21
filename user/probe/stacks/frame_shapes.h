/* The shape of the frame that goes with a return address. It is found once for each address, and
 * kept in a table that all threads share without a lock. */
#pragma once

#include "clr/prologue.h"
#include "probe/runtime/unloads.h"

#define FRAME_SHAPE_BITS 13

struct frame_shapes {
    struct com_object *info;
    const struct unloads *unloads;
    _Atomic uint32_t unloads_seen;
    _Atomic uint64_t table[1 << FRAME_SHAPE_BITS];
};

/* Where a walk found an address. */
enum address_origin {
    FROM_CALL,         /* in a frame of the runtime's or of a managed method */
    FROM_FAULT,        /* it is one past the first byte of an instruction that faulted */
    FROM_UNKNOWN_CODE, /* which can leave anything in the frame pointer, so this need not be code at all */
};

void frame_shapes_init(struct frame_shapes *shapes, struct com_object *info, const struct unloads *unloads);

/* Call this before a walk: an unload frees addresses for other code. */
void frame_shapes_refresh(struct frame_shapes *shapes);

/* For an address on the calling thread's own stack. False if the frame is not known to be a managed method's.
 */
bool frame_shapes_find(struct frame_shapes *shapes, uintptr_t return_address, enum address_origin origin,
                       struct frame_shape *shape);
