/* The shape of the frame that goes with a return address. It is found once for each address, and
 * kept in a table that all threads share without a lock. */
#pragma once

#include <stdatomic.h>

#include "clr/prologue.h"
#include "probe/runtime/unloads.h"

#define FRAME_SHAPE_BITS 13
/* An entry is an address, then the frame's size in words, then its kind. */
#define KIND_BITS 2
#define WORDS_BITS 14
#define ADDRESS_SHIFT (KIND_BITS + WORDS_BITS)
#define NOT_MANAGED 3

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

static inline size_t frame_shapes_home(uintptr_t return_address)
{
    return return_address * 0x9e3779b97f4a7c15ULL >> (64 - FRAME_SHAPE_BITS);
}

/* A quick look for the usual case: a managed method's frame that has been seen before and is in the chain. */
static inline bool frame_shapes_is_linked(struct frame_shapes *shapes, uintptr_t return_address)
{
    uint64_t entry =
        atomic_load_explicit(&shapes->table[frame_shapes_home(return_address)], memory_order_relaxed);

    return return_address && entry >> ADDRESS_SHIFT == return_address &&
           (entry & ((1 << KIND_BITS) - 1)) == FRAME_LINKED;
}
