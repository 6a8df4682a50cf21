/* Where a type's objects have their references, and so which field each reference of the walk is in. The walk
 * leaves out nulls, and tells no field. Of an object, only whether each slot is null is looked at. */
#pragma once

#include "clr/payloads.h"
#include "probe/walk/walk_sender.h"

struct reference_slots {
    uint32_t *offsets; /* in the walk's order; from the start of the object, or of an element */
    uint32_t count;    /* 0 if there are too many */
    uint32_t element_bytes;
    uint32_t first_element;
    bool is_unloadable;
};

/* For the type of a living object. Free `offsets` afterwards. */
void reference_slots_read(struct reference_slots *slots, uintptr_t type, unsigned runtime_major);

/* Sends the EdgeFields of an object whose first reference has that number. */
void reference_slots_send(const struct reference_slots *slots, const struct clr_Node *node, uint32_t edge,
                          struct walk_sender *sender);

/* Whether there can be any, which for most objects is not so. */
static inline bool reference_slots_are_in_doubt(const struct reference_slots *slots, uint64_t references)
{
    return references && (slots->is_unloadable ||
                          (slots->count > 1 && (slots->element_bytes || references != slots->count)));
}
