#include "probe/sessions.h"

#include "base/util.h"

static const char16_t *const provider_names[] = PROVIDER_NAMES(u);

/* Stores the session's id, or 0. */
static hresult start(struct com_object *info, const struct provider_state providers[PROVIDER_COUNT],
                     uint64_t *id)
{
    struct provider_config configs[PROVIDER_COUNT];
    uint32_t count = 0;
    hresult result;

    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        if (providers[provider].enabled)
            configs[count++] = (struct provider_config){.name = provider_names[provider],
                                                        .keywords = providers[provider].keywords,
                                                        .level = provider_level(&providers[provider])};
    result = count ? start_session(info, count, configs, id) : S_OK;
    if (!count || result != S_OK)
        *id = 0;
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
static void clear_stale_keywords(struct sessions *sessions)
{
    const struct provider_state nothing = {.level = LEVEL_CRITICAL, .enabled = 1};
    const struct provider_state providers[PROVIDER_COUNT] = {
        [PROVIDER_RUNTIME] = nothing, [PROVIDER_STRESS] = nothing, [PROVIDER_PRIVATE] = nothing};
    uint64_t id;

    if (start(sessions->info[INSTANCE_EXTRA], providers, &id) == S_OK)
        stop_session(sessions->info[INSTANCE_EXTRA], id);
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
        clear_stale_keywords(sessions);
    result = start(sessions->info[INSTANCE_EXTRA], plan->extra, &sessions->id[INSTANCE_EXTRA]);
    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        sessions->extra[provider] = result == S_OK ? plan->extra[provider] : (struct provider_state){0};
    if (was_running && sessions->id[INSTANCE_EXTRA])
        *gap_ns = monotonic_ns() - stopped_ns;
    return result;
}

/* The runtime calls back every provider of a name, and at once for the sessions that are there already. */
void sessions_prepare(struct sessions *sessions, const struct plan *plan)
{
    if (sessions->has_started || (!plan->base && !needs_extra_session(plan->extra)))
        return;
    sessions->has_started = true;
    create_provider(sessions->info[INSTANCE_BASE], provider_names[PROVIDER_RUNTIME],
                    sessions->runtime_callback, &sessions->own_provider);
    for (int provider = 0; provider < PROVIDER_COUNT; provider++)
        if (provider != PROVIDER_RUNTIME && provider != PROVIDER_RUNDOWN)
            create_provider(sessions->info[INSTANCE_BASE], provider_names[provider], sessions->callback,
                            &(uintptr_t){0});
}

bool sessions_note_change(struct sessions *sessions, bool started)
{
    if (pthread_equal(pthread_self(), sessions->thread) && sessions->is_changing)
        return false;
    atomic_fetch_add(&sessions->others, started ? 1 : -1);
    atomic_store(&sessions->others_changed, true);
    return true;
}

/* While a tool dumps the heap, the start of any session forces another GC. */
static bool other_tool_dumps_heap(struct sessions *sessions)
{
    return atomic_load(&sessions->others) && (atomic_load(&sessions->keywords) & KEYWORD_HEAP_COLLECT);
}

/* Only without our session does `keywords` tell whether another tool samples at random. */
static void stop_random(struct sessions *sessions, enum random_sampling plan, bool others_changed)
{
    if (!sessions->random_id || (plan == sessions->random_plan && !others_changed) ||
        (plan != RANDOM_NEVER && other_tool_dumps_heap(sessions)))
        return;
    stop_session(sessions->info[INSTANCE_EXTRA], sessions->random_id);
    sessions->random_id = 0;
    clear_stale_keywords(sessions);
}

static void start_random(struct sessions *sessions, enum random_sampling plan)
{
    const struct provider_state providers[PROVIDER_COUNT] = {
        [PROVIDER_RUNTIME] = {KEYWORD_ALLOCATION_SAMPLING, LEVEL_INFORMATIONAL, 1}};

    if (sessions->random_id || plan == RANDOM_NEVER || other_tool_dumps_heap(sessions))
        return;
    sessions->random_plan = plan;
    if ((atomic_load(&sessions->keywords) & KEYWORD_ALLOCATION_SAMPLING) ||
        (plan == RANDOM_ALSO_ALONE && !atomic_load(&sessions->others)))
        start(sessions->info[INSTANCE_EXTRA], providers, &sessions->random_id);
}

uint64_t sessions_apply(struct sessions *sessions, const struct plan *plan, hresult results[INSTANCE_COUNT])
{
    enum random_sampling random_plan = plan_random_sampling(plan);
    uint64_t gap_ns = 0;
    bool others_changed = atomic_exchange(&sessions->others_changed, false);

    sessions->is_changing = true;
    stop_random(sessions, random_plan, others_changed);
    results[INSTANCE_BASE] = S_OK;
    if (plan->base && !sessions->id[INSTANCE_BASE]) {
        const struct provider_state providers[PROVIDER_COUNT] = {[PROVIDER_RUNTIME] = GC_STATE};

        atomic_store(&sessions->base_running, true);
        results[INSTANCE_BASE] =
            start(sessions->info[INSTANCE_BASE], providers, &sessions->id[INSTANCE_BASE]);
    }
    results[INSTANCE_EXTRA] = apply_extra(sessions, plan, &gap_ns);
    if (!plan->base && stop(sessions, INSTANCE_BASE))
        clear_stale_keywords(sessions);
    /* Without a session of ours, the runtime has turned their keywords off itself. */
    if (others_changed && !atomic_load(&sessions->others) &&
        (sessions->id[INSTANCE_BASE] || sessions->id[INSTANCE_EXTRA]))
        clear_stale_keywords(sessions);
    start_random(sessions, random_plan);
    atomic_store(&sessions->base_running, sessions->id[INSTANCE_BASE] != 0);
    sessions->is_changing = false;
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
