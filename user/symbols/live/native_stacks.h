/* Unwinds the copies of stacks that come with samples of native allocations, and describes their native
 * frames. */
#pragma once

#include "gctrace/native.h"
#include "symbols/live/process_code.h"
#include "symbols/unwind.h"

/* A zeroed struct is ready. */
struct native_stacks {
    struct unwinder unwinder;
    uint64_t loads;         /* as the last sample that knew said */
    uint64_t probe_library; /* an address in it */
    bool has_rundown;
    struct map libraries;  /* struct code_file * -> struct library */
    struct map described;  /* return address -> struct described_frame */
    struct map shapes;     /* address -> struct known_shape */
    uint64_t changes_seen; /* of the JIT's code */
};

struct native_sample {
    struct native_record record;
    size_t depth;
    uint64_t frames[MAX_FRAMES];
};

/* For an EVENT_STACK_COPY. False if the call came from within a hook, and so is part of another call; or
 * if gctrace caused it: the probe library, or a thread of the runtime's own during the rundown. */
bool native_stacks_unwind(struct native_stacks *stacks, struct process_code *code, const struct event *event,
                          struct native_sample *sample);

/* Adds an EVENT_NativeFrame for an address of native code, if that is news. Returns what the sink does. */
int native_stacks_describe(struct native_stacks *stacks, const struct code_map *map,
                           struct event_origin origin, uint64_t return_address);

void native_stacks_free(struct native_stacks *stacks);
