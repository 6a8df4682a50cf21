/* What a `struct gctrace` of the public interface holds. */
#pragma once

#include "gctrace.h"
#include "run/trace.h"

struct gctrace {
    struct trace core;
    struct gctrace_options given;
    struct observer callbacks;
    const struct event *event; /* the one that on_event has been given, and its fields once decoded */
    struct json_object *fields;
    bool busy; /* in a call that runs callbacks */
    bool finished;
};

/* The observer that calls the public callbacks. */
struct observer callbacks_observer(struct gctrace *trace);
