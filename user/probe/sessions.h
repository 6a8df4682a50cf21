/* The EventPipe sessions. The base session carries the GC's own events and is never restarted while
 * anyone wants them, because a restart loses events. The extra session carries everything else, except for
 * random samples that come and go with other tools. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "probe/plan.h"

struct sessions {
    struct com_object *info[INSTANCE_COUNT]; /* a session delivers to the profiler instance that started it */
    uint64_t id[INSTANCE_COUNT];             /* 0 while stopped */
    struct provider_state extra[PROVIDER_COUNT]; /* what that session gives */
    atomic_bool base_running;
    bool has_started; /* either of them, ever */
    uint64_t random_id;
    enum random_sampling random_plan; /* under which that session was started */

    /* Other tools' sessions, counted once for each of the runtime's providers that they name. */
    provider_callback *callback;
    provider_callback *runtime_callback; /* for the runtime provider; it stores `keywords` too */
    uintptr_t own_provider;              /* which that is the callback of */
    _Atomic uint64_t keywords;           /* of all sessions together, ours included */
    pthread_t thread;                    /* that starts and stops ours */
    bool is_changing;                    /* ours; only that thread looks at this */
    atomic_int others;
    atomic_bool others_changed;
};

/* Comes before each sessions_apply. Before the first session it begins to count other tools'. */
void sessions_prepare(struct sessions *sessions, const struct plan *plan);

/* Blocks in the runtime, and stores its verdict on each session. Returns how long a restart left the extra
 * session off, or 0. */
uint64_t sessions_apply(struct sessions *sessions, const struct plan *plan, hresult results[INSTANCE_COUNT]);

/* For `callback`, on whichever thread starts or stops a session. Returns true if it is another tool's, after
 * which sessions_apply is due. */
bool sessions_note_change(struct sessions *sessions, bool started);

/* Which provider the runtime means by a pointer. Takes no lock. */
enum provider sessions_identify(struct sessions *sessions, uintptr_t handle);
