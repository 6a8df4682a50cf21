/* What the wall clock showed at an event's time. Events' times run on steadily when that clock is set, so
 * that their order and the lengths between them stay right. */
#pragma once

#include "base/buffer.h"
#include "clr/event.h"

struct clock_step {
    uint64_t time_ns;
    uint64_t lead_ns;
};

/* A zeroed struct is a clock that has never been set. */
struct wall_clock {
    GROWING(struct clock_step, steps); /* in order of time */
};

/* Takes an EVENT_ClockStep. Returns 0 or -ENOMEM. */
int wall_clock_take(struct wall_clock *clock, const struct event *event);
uint64_t wall_clock_at(const struct wall_clock *clock, uint64_t time_ns);
void wall_clock_free(struct wall_clock *clock);
