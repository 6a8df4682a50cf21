/* What a RuntimeState event says. */
#pragma once

#include "clr/event.h"

static inline struct provider_state runtime_state_of(const struct event *event)
{
    struct payload payload = event->payload;
    struct clr_RuntimeState state = clr_read_RuntimeState(&payload);

    return (struct provider_state){state.Keywords, state.Level, state.Level != 0};
}

static inline bool turns_gc_events_on(const struct event *event)
{
    struct provider_state state = runtime_state_of(event);

    return (state.keywords & KEYWORD_GC) && state.level >= LEVEL_INFORMATIONAL;
}
