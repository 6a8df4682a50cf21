/* An event, as every source delivers it. Nothing after this knows whether it came live or from a file. */
#pragma once

#include "clr/payloads.h"

/* Of a deeper stack, the outermost frames are left out. */
#define MAX_FRAMES 256

struct layout;

struct event_type {
    uint32_t key; /* EVENT_KEY(provider, id) */
    uint32_t id;
    uint32_t version;
    uint32_t level;
    uint64_t keywords;
    const char *provider_name;
    const char *name;            /* NULL if unknown */
    const struct layout *layout; /* NULL if unknown */
};

/* Borrows everything that it points to, for the length of the call that delivers it. */
struct event {
    const struct event_type *type;
    uint32_t pid;
    uint64_t tid;
    uint64_t time_ns; /* since the Unix epoch, by a clock that is never set: see EVENT_ClockStep */
    struct payload payload;
    struct cursor stack; /* return addresses of the payload's pointer size, innermost first */
};

#define FIELDS_OF(layout, event) FIELDS_IN(layout, &(event)->payload)

/* A source calls this for each event, in order of time within each process. A process's events end with
 * EVENT_End. A negative errno stops the source. */
struct event_sink {
    int (*take)(void *context, const struct event *event);
    void *context;
};

static inline enum provider event_provider(const struct event_type *type)
{
    return type->key >> 16;
}

/* The type of an event, with the name and layout that the event table has for it, if any. */
struct event_type event_type_of(enum provider provider, uint32_t id, uint32_t version, uint32_t level,
                                uint64_t keywords);

/* NULL for PROVIDER_FOREIGN. */
const char *provider_name(enum provider provider);
enum provider provider_named(const char *name);
