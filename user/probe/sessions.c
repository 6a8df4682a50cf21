#include "probe/sessions.h"

#include "base/util.h"

static const char16_t *const provider_names[] = PROVIDER_NAMES(u);

void plan_include(struct plan *plan, const struct provider_state providers[PROVIDER_COUNT])
{
    plan->base |= needs_base_session(providers);
    for (int provider = 0; provider < PROVIDER_COUNT; provider++) {
        struct provider_state share = extra_session_share(providers, provider);

        provider_merge(&plan->extra[provider], &share);
    }
}

static hresult start(struct sessions *sessions, enum instance instance,
                     const struct provider_state providers[PROVIDER_COUNT])
{
    struct provider_config configs[PROVIDER_COUNT];
    uint32_t count = 0;
    uint64_t id = 0;
    hresult result;

    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        if (providers[provider].enabled)
            configs[count++] = (struct provider_config){.name = provider_names[provider],
                                                        .keywords = providers[provider].keywords,
                                                        .level = provider_level(&providers[provider])};
    result = count ? start_session(sessions->info[instance], count, configs, &id) : S_OK;
    sessions->id[instance] = result == S_OK ? id : 0;
    return result;
}

static bool stop(struct sessions *sessions, enum instance instance)
{
    uint64_t id = sessions->id[instance];

    sessions->id[instance] = 0;
    if (id)
        stop_session(sessions->info[instance], id);
    return id != 0;
}

/* While any session lives, the runtime leaves a stopped one's keywords on, and pays for them. It works them
 * out anew when a session starts, so one that asks for nothing clears them, and with them its memory of
 * types. */
static void clear_stale_keywords(struct sessions *sessions, enum instance idle)
{
    const struct provider_state nothing = {.level = LEVEL_CRITICAL, .enabled = 1};
    const struct provider_state providers[PROVIDER_COUNT] = {
        [PROVIDER_RUNTIME] = nothing, [PROVIDER_STRESS] = nothing, [PROVIDER_PRIVATE] = nothing};

    start(sessions, idle, providers);
    stop(sessions, idle);
}

static hresult apply_extra(struct sessions *sessions, const struct plan *plan, uint64_t *gap_ns)
{
    uint64_t stopped_ns = monotonic_ns();
    bool same = !plan->fresh;
    bool was_running;
    hresult result;

    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        same &= provider_same(&plan->extra[provider], &sessions->extra[provider]);
    if (same)
        return S_OK;
    was_running = stop(sessions, INSTANCE_EXTRA);
    if (was_running || plan->fresh)
        clear_stale_keywords(sessions, INSTANCE_EXTRA);
    result = start(sessions, INSTANCE_EXTRA, plan->extra);
    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        sessions->extra[provider] = result == S_OK ? plan->extra[provider] : (struct provider_state){0};
    if (was_running && sessions->id[INSTANCE_EXTRA])
        *gap_ns = monotonic_ns() - stopped_ns;
    return result;
}

uint64_t sessions_apply(struct sessions *sessions, const struct plan *plan, hresult results[INSTANCE_COUNT])
{
    uint64_t gap_ns = 0;

    results[INSTANCE_BASE] = S_OK;
    if (plan->base && !sessions->id[INSTANCE_BASE]) {
        const struct provider_state providers[PROVIDER_COUNT] = {[PROVIDER_RUNTIME] = GC_STATE};

        atomic_store(&sessions->base_running, true);
        results[INSTANCE_BASE] = start(sessions, INSTANCE_BASE, providers);
    }
    results[INSTANCE_EXTRA] = apply_extra(sessions, plan, &gap_ns);
    if (!plan->base && stop(sessions, INSTANCE_BASE))
        clear_stale_keywords(sessions, INSTANCE_BASE);
    atomic_store(&sessions->base_running, sessions->id[INSTANCE_BASE] != 0);
    return gap_ns;
}

static bool same_text(const char16_t *a, const char16_t *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

enum provider sessions_identify(struct sessions *sessions, uintptr_t handle)
{
    char16_t name[64] = {0};

    if (get_provider_name(sessions->info[INSTANCE_BASE], handle, name, ARRAY_SIZE(name) - 1) == S_OK)
        for (int provider = 0; provider < PROVIDER_COUNT; provider++)
            if (same_text(name, provider_names[provider]))
                return provider;
    return PROVIDER_FOREIGN;
}
