#include "probe/plan.h"

#include <string.h>

void plan_include(struct plan *plan, const struct provider_state providers[PROVIDER_COUNT])
{
    plan->needs_ticks |= provider_passes(&providers[PROVIDER_RUNTIME], KEYWORD_GC, LEVEL_VERBOSE);
    plan->base |= gives_gc_events(providers);
    for (int provider = 0; provider < PROVIDER_COUNT; provider++) {
        struct provider_state share = extra_session_share(providers, provider);

        provider_merge(&plan->extra[provider], &share);
    }
}

/* The runtime collects whenever a session starts with that keyword, so it is given only once for each asking.
 */
void plan_include_consumer(struct plan *plan, struct consumer *consumer)
{
    struct provider_state providers[PROVIDER_COUNT];
    struct provider_state *runtime = &providers[PROVIDER_RUNTIME];
    bool others_need_ticks = plan->needs_ticks;
    bool asks;

    memcpy(providers, consumer->providers, sizeof(providers));
    asks = runtime->enabled && (runtime->keywords & KEYWORD_HEAP_COLLECT);
    if (consumer->has_collected)
        runtime->keywords &= ~KEYWORD_HEAP_COLLECT;
    consumer->has_collected = asks;
    if (consumer->flags & STATE_FOLLOW_RANDOM) {
        plan->takes_random |= provider_passes(runtime, KEYWORD_ALLOCATION_SAMPLING, LEVEL_INFORMATIONAL);
        runtime->keywords &= ~KEYWORD_ALLOCATION_SAMPLING;
    }
    plan_include(plan, providers);
    if (consumer->flags & STATE_BREAK_CYCLES)
        plan->needs_ticks = others_need_ticks;
    plan->fresh |= (consumer->flags & STATE_WALK) && !consumer->was_served;
    /* Load events are informational, but the runtime makes them only for a verbose session. */
    if ((consumer->flags & STATE_STACKS) && provider_passes(runtime, KEYWORD_JIT, LEVEL_INFORMATIONAL))
        provider_merge(&plan->extra[PROVIDER_RUNTIME],
                       &(struct provider_state){KEYWORD_JIT, LEVEL_VERBOSE, 1});
}

enum random_sampling plan_random_sampling(const struct plan *plan)
{
    if (!plan->takes_random ||
        provider_passes(&plan->extra[PROVIDER_RUNTIME], KEYWORD_ALLOCATION_SAMPLING, LEVEL_INFORMATIONAL))
        return RANDOM_NEVER;
    return plan->ticks_repeat && !plan->needs_ticks ? RANDOM_ALSO_ALONE : RANDOM_WITH_OTHERS;
}

/* A session that the consumer does not use may fail without it. */
hresult plan_result_for(const struct consumer *consumer, const hresult results[INSTANCE_COUNT])
{
    if (gives_gc_events(consumer->providers) && results[INSTANCE_BASE] != S_OK)
        return results[INSTANCE_BASE];
    return needs_extra_session(consumer->providers) ? results[INSTANCE_EXTRA] : S_OK;
}
