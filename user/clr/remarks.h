/* The events of the GCTrace provider: how a source tells the analysis about a process and about loss. Being
 * events, they reach a capture and come back from it like any other. */
#pragma once

#include "base/buffer.h"
#include "clr/event.h"
#include "clr/names.h"

/* Where a remark goes, and what it is about. */
struct remark {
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
    uint32_t evidence; /* bits of enum evidence_source; both are 0 if none was asked for */
    uint32_t missing_evidence;
    const char *name; /* these five may be NULL or empty */
    const char *container;
    const char *container_name;
    const char *pod;
    const char *namespace;
};

/* Sends the payload, and frees it. */
int remark_send(struct remark remark, enum event_key key, struct buffer *payload);

int remark_process(struct remark remark, const struct description *description);
int remark_lost(struct remark remark, uint64_t count);
int remark_gaps(struct remark remark, uint64_t count, uint64_t duration_ns);
int remark_runtime_state(struct remark remark, const struct provider_state *state);
int remark_clock_step(struct remark remark, uint64_t lead_ns);
/* For the events whose payload is one number: Rundown, Forcing and ForcingEnded. */
int remark_number(struct remark remark, enum event_key key, uint32_t number);
int remark_type_arguments(struct remark remark, uint64_t address, const char *names);
int remark_end(struct remark remark, uint64_t filtered, enum tail tail, bool oom_killed);
