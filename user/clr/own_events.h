/* The events of the GCTrace provider: how a source tells the analysis about a process and about loss. Being
 * events, they reach a capture and come back from it like any other. */
#pragma once

#include "base/buffer.h"
#include "clr/enums.h"
#include "clr/event.h"

/* A struct native_record, and then its thread's stack from `sp` on. A stack holds the program's data, so this
 * goes no further than the symbolizer, which makes an EVENT_NativeAllocation of it. */
#define EVENT_STACK_COPY ((enum event_key)EVENT_KEY(PROVIDER_GCTRACE, FIRST_LIBRARY_EVENT - 1))

/* Where an event goes, and what it is about. */
struct event_origin {
    const struct event_sink *sink;
    uint32_t pid;
    uint64_t time_ns;
    uint32_t tid;
};

struct description {
    const char *command;
    const char *runtime_version;
    enum gc_mode mode;
    uint32_t server_heaps;
    uint32_t evidence_kinds; /* bits of enum evidence_kind; both are 0 if none was asked for */
    uint32_t missing_evidence;
    const char *name; /* these five may be NULL or empty */
    const char *container;
    const char *container_name;
    const char *pod;
    const char *namespace;
    /* At the trace's start. Each is 0 if it is unknown, or if there is no such limit. */
    uint32_t cpus;                 /* that it may run on */
    uint32_t cpu_limit_millicores; /* the tightest of its cgroups', like the next */
    uint64_t memory_limit_bytes;
};

/* Sends the payload, and frees it. */
int emit_event(struct event_origin origin, enum event_key key, struct buffer *payload);

int emit_process(struct event_origin origin, const struct description *description);
int emit_lost(struct event_origin origin, uint64_t count);
int emit_gaps(struct event_origin origin, uint64_t count, uint64_t duration_ns);
int emit_runtime_state(struct event_origin origin, const struct provider_state *state);
int emit_clock_step(struct event_origin origin, uint64_t lead_ns);
/* For the events whose payload is one number: Rundown, Forcing and ForcingEnded. */
int emit_number(struct event_origin origin, enum event_key key, uint32_t number);
int emit_type_arguments(struct event_origin origin, uint64_t address, const char *names);
int emit_end(struct event_origin origin, uint64_t filtered, enum tail tail, bool oom_killed);

/* What an EVENT_RuntimeState says. */
static inline struct provider_state runtime_state_of(const struct event *event)
{
    struct clr_RuntimeState state = FIELDS_OF(RuntimeState, event);

    return (struct provider_state){state.Keywords, state.Level, state.Level != 0};
}

static inline bool turns_gc_events_on(const struct event *event)
{
    struct provider_state state = runtime_state_of(event);

    return (state.keywords & KEYWORD_GC) && state.level >= LEVEL_INFORMATIONAL;
}
