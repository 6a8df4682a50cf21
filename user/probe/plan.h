/* What the runtime is to produce, worked out from what each consumer wants. Nothing here calls the runtime.
 */
#pragma once

#include "probe/consumers.h"
#include "probe/runtime/corprof.h"

/* When to sample allocations at random, in a session of its own. */
enum random_sampling {
    RANDOM_NEVER,
    RANDOM_WITH_OTHERS, /* while another tool does */
    RANDOM_ALSO_ALONE,  /* and while there is no other tool */
};

struct plan {
    bool base;
    bool fresh; /* the runtime is to forget which types it has described */
    struct provider_state extra[PROVIDER_COUNT];
    bool takes_random; /* some consumer does, in place of ticks */
    bool needs_ticks;
    bool ticks_repeat;
};

/* Widens the plan by one state of the providers. */
void plan_include(struct plan *plan, const struct provider_state providers[PROVIDER_COUNT]);

/* Likewise by all that a consumer needs. Call it with the consumers locked. */
void plan_include_consumer(struct plan *plan, struct consumer *consumer);

enum random_sampling plan_random_sampling(const struct plan *plan);

/* Of the runtime's verdicts on the two sessions, the one that matters to this consumer. */
hresult plan_result_for(const struct consumer *consumer, const hresult results[INSTANCE_COUNT]);
