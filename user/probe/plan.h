/* What the runtime is to produce, worked out from what each consumer wants. Nothing here calls the runtime.
 */
#pragma once

#include "probe/consumers.h"
#include "probe/corprof.h"

struct plan {
    bool base;
    bool fresh; /* the runtime is to forget which types it has described */
    struct provider_state extra[PROVIDER_COUNT];
};

/* Widens the plan by one state of the providers. */
void plan_include(struct plan *plan, const struct provider_state providers[PROVIDER_COUNT]);

/* Likewise by all that a consumer needs. Call it with the consumers locked. */
void plan_include_consumer(struct plan *plan, struct consumer *consumer);

/* Of the runtime's verdicts on the two sessions, the one that matters to this consumer. */
hresult plan_result_for(const struct consumer *consumer, const hresult results[INSTANCE_COUNT]);
