/* Makes events of the ring's records of native allocations. */
#pragma once

#include "clr/own_events.h"

bool native_record_is_of_mapping(struct cursor bytes);

/* `origin` has, in place of a time, what turns the kernel's monotonic clock into the events'. A record that
 * the target has made up gives no event. Returns what the sink does. */
int native_record_emit(struct event_origin origin, struct cursor bytes, bool samples_mappings);
