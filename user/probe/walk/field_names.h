/* Names the slots in which a type's objects have references. */
#pragma once

#include "probe/runtime/type_names.h"
#include "probe/walk/reference_slots.h"

/* Sends the type's TypeFields. */
void field_names_send(struct type_names *names, uintptr_t type, const struct reference_slots *slots,
                      struct walk_sender *sender);
