/* The two EventPipe sessions. The base session carries the GC's own events and is never restarted while
 * anyone wants them, because a restart loses events. The extra session carries everything else. */
#pragma once

#include <stdatomic.h>

#include "gctrace/control.h"
#include "probe/corprof.h"

/* What the runtime is to produce. */
struct plan {
    bool base;
    bool fresh; /* the runtime is to forget which types it has described */
    struct provider_state extra[PROVIDER_COUNT];
};

struct sessions {
    struct com_object *info[INSTANCE_COUNT]; /* a session delivers to the profiler instance that started it */
    uint64_t id[INSTANCE_COUNT];             /* 0 while stopped */
    struct provider_state extra[PROVIDER_COUNT]; /* what that session gives */
    atomic_bool base_running;
};

/* Widens the plan by what one consumer wants. */
void plan_include(struct plan *plan, const struct provider_state providers[PROVIDER_COUNT]);

/* Blocks in the runtime, and stores its verdict on each session. Returns how long a restart left the extra
 * session off, or 0. */
uint64_t sessions_apply(struct sessions *sessions, const struct plan *plan, hresult results[INSTANCE_COUNT]);

/* Which provider the runtime means by a pointer. Takes no lock. */
enum provider sessions_identify(struct sessions *sessions, uintptr_t handle);
