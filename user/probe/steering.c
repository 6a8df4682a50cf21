#include "probe/steering.h"

#include "base/futex.h"
#include "clr/samples.h"
#include "probe/method_lookup.h"
#include "probe/native/native_sampling.h"
#include "probe/rundown.h"
#include "probe/runtime/managed_provider.h"
#include "probe/runtime/runtime_calls.h"

#define FIRST_STATE_WAIT_NS NS_PER_S
/* Every loader connects, if only to hang up. One that has not connected this long after another is not there.
 */
#define OTHER_LOADERS_WAIT_NS (200 * NS_PER_MS)
/* While a walk waits for its loader, the whole process does. */
#define WALK_PATIENCE_NS (500 * NS_PER_MS)

void steering_request(struct probe *probe)
{
    atomic_fetch_add(&probe->steer_requested, 1);
    futex_wake(&probe->steer_requested);
}

/* Returns whether native allocations are to be sampled. */
static bool gather(struct probe *probe, struct plan *plan)
{
    struct provider_state for_probes[PROVIDER_COUNT] = {0};
    bool has_loaders = false;
    bool wants_movement = false;
    uint32_t flags = 0;

    usdt_probes_prepare(&probe->usdt_probes, probe->attached_probes, for_probes);
    plan_include(plan, for_probes);
    pthread_mutex_lock(&probe->consumers.lock);
    for (int i = 0; i < MAX_CONSUMERS; i++) {
        struct consumer *consumer = &probe->consumers.list[i];

        plan_include_consumer(plan, consumer);
        consumer->planned = consumer->serial;
        has_loaders |= consumer->serial != 0;
        flags |= consumer->flags;
        wants_movement |= !(consumer->flags & STATE_WALK) &&
                          provider_passes(&consumer->providers[PROVIDER_RUNTIME], KEYWORD_MOVEMENT, 0);
    }
    pthread_mutex_unlock(&probe->consumers.lock);
    plan->takes_random &= probe->consumers.runtime_version[0] >= RANDOM_SAMPLING_SINCE;
    tick_cycle_seek(&probe->tick_cycle, plan->takes_random && (flags & STATE_BREAK_CYCLES));
    plan->ticks_repeat = atomic_load(&probe->tick_cycle.was_found);
    atomic_store(&probe->wants_stacks, (flags & STATE_STACKS) != 0);
    atomic_store(&probe->wants_movement, wants_movement);
    atomic_store(&probe->boundaries.wanted, (flags & STATE_BOUNDARIES) != 0);
    atomic_store(&probe->has_loaders, has_loaders);
    return (flags & STATE_NATIVE) || usdt_probes_need_native(probe->attached_probes);
}

static void confirm(struct consumers *consumers, const hresult results[INSTANCE_COUNT], uint64_t gap_ns)
{
    uint64_t now_ns = monotonic_ns();

    pthread_mutex_lock(&consumers->lock);
    for (int i = 0; i < MAX_CONSUMERS; i++) {
        struct consumer *consumer = &consumers->list[i];
        hresult result = plan_result_for(consumer, results);

        /* Names that were loaded during a gap are mended by a new rundown. */
        if (consumer->confirmed && gap_ns)
            consumer->wants_rundown |=
                consumer->providers[PROVIDER_RUNDOWN].enabled &&
                provider_passes(&consumer->providers[PROVIDER_RUNTIME], KEYWORD_JIT, 0);
        if (consumer->confirmed && gap_ns)
            consumer_send(&consumer->channel,
                          (struct control_message){.type = CONTROL_GAP, .gap = {gap_ns, now_ns}});
        if (consumer->planned != consumer->confirmed || (consumer->planned && result != S_OK))
            consumer_send(&consumer->channel,
                          (struct control_message){.type = CONTROL_APPLIED,
                                                   .applied = {consumer->planned, (uint32_t)result, now_ns}});
        consumer->confirmed = consumer->planned;
    }
    pthread_mutex_unlock(&consumers->lock);
}

/* Without a hard limit its allocations do not fail, and the runtime is left as it is. */
static void bypass_managed_provider(struct probe *probe)
{
    const struct sessions *sessions = &probe->sessions;
    struct gc_setting_values settings;

    if (probe->bypasses_managed_provider || !sessions->own_provider || !atomic_load(&probe->runtime_started))
        return;
    settings =
        gc_heap_settings(&probe->gc_heap, sessions->info[INSTANCE_BASE], probe->consumers.runtime_version[0]);
    if (settings.values[SETTING_HardLimit] || settings.values[SETTING_SmallHardLimit])
        probe->bypasses_managed_provider = managed_provider_bypass(
            (struct own_provider){sessions->own_provider, sessions->runtime_callback},
            sessions->id[INSTANCE_BASE] || sessions->id[INSTANCE_EXTRA] || sessions->random_id);
}

static void steer(struct probe *probe)
{
    struct plan plan = {0};
    uint64_t gap_ns;
    hresult results[INSTANCE_COUNT];
    bool samples_native = gather(probe, &plan);

    if (plan.base && !probe->sessions.id[INSTANCE_BASE])
        counted_bytes_start(&probe->counted_bytes,
                            find_allocation_counter(probe->sessions.info[INSTANCE_BASE],
                                                    probe->consumers.runtime_version[0]));
    sessions_prepare(&probe->sessions, &plan);
    bypass_managed_provider(probe);
    gap_ns = sessions_apply(&probe->sessions, &plan, results);
    /* Only now, so that the JIT tells of each method that a sample can be in. */
    native_sampling_set(samples_native);
    confirm(&probe->consumers, results, gap_ns);
    if (!atomic_load(&probe->has_loaders)) {
        staging_flush(&probe->staging, 0);
        staging_trim(&probe->staging);
    }
}

/* The first time that its events are turned on, the runtime sets up an EventSource on the managed heap. That
 * takes enough to end a no-GC region, so it waits until the program has left it. */
static bool defer(struct probe *probe)
{
    bool wanted = usdt_probes_attached() != 0;

    if (probe->sessions.has_started || !atomic_load(&probe->runtime_started) ||
        !no_gc_region_is_on(probe->sessions.info[INSTANCE_BASE]))
        return false;
    pthread_mutex_lock(&probe->consumers.lock);
    for (int i = 0; i < MAX_CONSUMERS; i++) {
        const struct provider_state *providers = probe->consumers.list[i].providers;

        if (gives_gc_events(providers) || needs_extra_session(providers) ||
            providers[PROVIDER_RUNDOWN].enabled) {
            consumer_send(&probe->consumers.list[i].channel,
                          (struct control_message){.type = CONTROL_DEFERRED});
            wanted = true;
        }
    }
    pthread_mutex_unlock(&probe->consumers.lock);
    return wanted;
}

static bool take_rundown_request(struct consumers *consumers, struct consumer *consumer)
{
    bool wanted;

    pthread_mutex_lock(&consumers->lock);
    wanted = consumer->wants_rundown && consumer->confirmed == consumer->serial;
    consumer->wants_rundown &= !wanted;
    pthread_mutex_unlock(&consumers->lock);
    return wanted;
}

static void serve_forcing(struct probe *probe, struct consumer *consumer)
{
    struct forcing *forcing = &probe->forcing;
    enum job_outcome outcome;
    uint32_t flags;

    pthread_mutex_lock(&probe->consumers.lock);
    flags = consumer->was_served || consumer->confirmed != consumer->serial ? 0 : consumer->flags;
    consumer->was_served |= (flags & STATE_COLLECT) != 0;
    forcing->pacing = pacing_for(&probe->consumers, &probe->staging, consumer, WALK_PATIENCE_NS);
    pthread_mutex_unlock(&probe->consumers.lock);
    if (!(flags & STATE_COLLECT) || atomic_load(&probe->exiting))
        return;
    outcome = forcing_run(forcing, probe->sessions.info[INSTANCE_BASE], threads_current_id(&probe->threads),
                          flags & STATE_WALK);
    staging_flush_all(&probe->staging, FLUSH_PATIENCE_MS);
    consumers_tell(&probe->consumers, consumer, forcing->pacing.token,
                   (struct control_message){.type = CONTROL_FORCING_ENDED, .ended = {outcome}});
}

static void serve_jobs(struct probe *probe, uint32_t newly_attached)
{
    if (usdt_probes_need_rundown(newly_attached))
        rundown_run(probe, NULL);
    for (int i = 0; i < MAX_CONSUMERS; i++) {
        if (take_rundown_request(&probe->consumers, &probe->consumers.list[i]))
            rundown_run(probe, &probe->consumers.list[i]);
        serve_forcing(probe, &probe->consumers.list[i]);
        method_lookup_serve(probe, &probe->consumers.list[i]);
    }
}

void *steering_thread(void *context)
{
    struct probe *probe = context;

    probe->sessions.thread = pthread_self();
    while (!atomic_load(&probe->exiting)) {
        uint32_t requested = atomic_load(&probe->steer_requested);
        uint32_t was_attached = probe->attached_probes;

        if (requested == atomic_load(&probe->steer_done)) {
            futex_wait(&probe->steer_requested, requested, native_sampling_keep_up());
            continue;
        }
        atomic_store(&probe->is_deferred, defer(probe));
        if (!atomic_load(&probe->is_deferred)) {
            probe->attached_probes = usdt_probes_attached();
            steer(probe);
        }
        atomic_store(&probe->steer_done, requested);
        futex_wake(&probe->steer_done);
        serve_jobs(probe, probe->attached_probes & ~was_attached);
    }
    /* The runtime may know this thread, and is in no state to be told that it has ended. */
    for (;;)
        pause();
}

/* How long to go on waiting for the trace with this token: not at all once its state is in force. */
static uint64_t wait_deadline(struct consumers *consumers, uint64_t token, uint64_t latest_ns)
{
    uint64_t deadline_ns = latest_ns;

    pthread_mutex_lock(&consumers->lock);
    if (consumers->first_request_ns)
        deadline_ns = min_u64(latest_ns, consumers->first_request_ns + OTHER_LOADERS_WAIT_NS);
    for (int i = 0; i < MAX_CONSUMERS && deadline_ns; i++) {
        const struct consumer *consumer = &consumers->list[i];

        if (consumer->connected && (!token || consumer->token == token))
            deadline_ns = consumer->confirmed ? 0 : latest_ns;
    }
    pthread_mutex_unlock(&consumers->lock);
    return deadline_ns;
}

void steering_await_first_state(struct probe *probe, bool announced, uint64_t token)
{
    uint64_t latest_ns = monotonic_ns() + FIRST_STATE_WAIT_NS;

    steering_request(probe);
    for (;;) {
        uint32_t done = atomic_load(&probe->steer_done);
        uint64_t deadline_ns = latest_ns;

        if (done)
            deadline_ns = announced ? wait_deadline(&probe->consumers, token, latest_ns) : 0;
        if (monotonic_ns() >= deadline_ns)
            return;
        futex_wait(&probe->steer_done, done, deadline_ns);
    }
}
