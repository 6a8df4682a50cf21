#include "probe/lifecycle.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "probe/native/native_sampling.h"
#include "probe/steering.h"
#include "probe/usdt.h"
#include "probe/watcher.h"

/* The steering thread runs the managed code that EventSource hangs on a provider. */
#define STEERING_STACK_BYTES ((size_t)1024 * 1024)
#define WATCHER_STACK_BYTES ((size_t)256 * 1024)
#define EXIT_PATIENCE_MS 50
#define MAPPINGS_PATIENCE_NS (500 * NS_PER_MS)

DEFINE_SEMAPHORE(gctrace, batch);
DEFINE_SEMAPHORE(gctrace, announce);

PROBE_SITE static void fire_batch(const void *batch)
{
    STAP_PROBE1(gctrace, batch, batch);
}

PROBE_SITE static void fire_announce(uint64_t token)
{
    STAP_PROBE1(gctrace, announce, token);
}

static void send_native(const struct native_record *record)
{
    fire_batch(record);
    usdt_probes_fire_native(record);
}

/* Not strtoull, which newer glibc headers turn into a symbol that musl lacks. */
static uint64_t launch_token(void)
{
    static const char digits[] = "0123456789abcdef";
    const char *text = getenv(TOKEN_VARIABLE);
    uint64_t token = 0;

    for (const char *digit; text && *text && (digit = strchr(digits, *text)); text++)
        token = token << 4 | (uint64_t)(digit - digits);
    return token;
}

/* The runtime itself honours this only for the main profiler. */
static bool profilers_forbidden(void)
{
    const char *value = getenv("DOTNET_EnableDiagnostics_Profiler");

    if (!value)
        value = getenv("COMPlus_EnableDiagnostics_Profiler");
    return value && !strcmp(value, "0");
}

static bool spawn(void *(*run)(void *), struct probe *probe, const char *name, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;
    bool started;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    started = !pthread_create(&thread, &attributes, run, probe);
    pthread_attr_destroy(&attributes);
    if (started)
        pthread_setname_np(thread, name);
    return started;
}

/* The watcher must not be the thread that gets one of the application's signals. */
static bool spawn_watcher(struct probe *probe)
{
    sigset_t all;
    sigset_t previous;
    bool started;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    started = spawn(watcher_thread, probe, "gctrace-watch", WATCHER_STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return started;
}

static bool start(struct probe *probe)
{
    struct com_object *info = probe->sessions.info[INSTANCE_BASE];

    get_runtime_version(info, probe->consumers.runtime_version);
    frame_shapes_init(&probe->threads.shapes, info, &probe->unloads);
    probe->pid = getpid();
    pinvoke_frames_init(&probe->threads.pinvokes, info, probe->consumers.runtime_version[0]);
    native_sampling_init(info->methods[0], send_native);
    return threads_init(&probe->threads, info->methods[0]) && staging_init(&probe->staging, fire_batch) &&
           boundaries_init(&probe->boundaries, &probe->staging) &&
           spawn(steering_thread, probe, "gctrace-steer", STEERING_STACK_BYTES) &&
           consumers_open_socket(&probe->consumers) && spawn_watcher(probe);
}

hresult lifecycle_initialize(struct probe *probe, enum instance instance, struct com_object *info,
                             bool at_startup)
{
    struct com_object **infos = probe->sessions.info;
    hresult result;

    /* The runtime loads one profiler at a time, but does not notice that it has loaded this one before. */
    if (infos[instance] || profilers_forbidden())
        return (hresult)HRESULT_ALREADY_LOADED;
    result = monitor_event_pipe(info, 0);
    if (result != S_OK)
        return result;
    infos[instance] = info;
    if (!infos[INSTANCE_BASE] || !infos[INSTANCE_EXTRA])
        return S_OK;
    /* After a failure the runtime frees `info`. Nothing uses it without a control socket, and no load is
     * tried again.
     */
    atomic_store(&probe->runtime_started, !at_startup);
    if (!start(probe))
        return E_FAIL;
    if (at_startup) {
        bool announced = SEMAPHORE(gctrace, announce);
        uint64_t token = launch_token();

        if (announced)
            fire_announce(token);
        steering_await_first_state(probe, announced, token);
    }
    return S_OK;
}

/* A frame gets its line, and a native one its name and its caller, only if the loader has seen it mapped. */
static void let_loaders_read_mappings(struct probe *probe)
{
    for (struct consumer *consumer = probe->consumers.list; consumer < probe->consumers.list + MAX_CONSUMERS;
         consumer++) {
        struct pacing pacing;
        bool takes_stacks;

        pthread_mutex_lock(&probe->consumers.lock);
        takes_stacks = consumer->flags & (STATE_STACKS | STATE_NATIVE);
        pacing = pacing_for(&probe->consumers, &probe->staging, consumer, MAPPINGS_PATIENCE_NS);
        pthread_mutex_unlock(&probe->consumers.lock);
        if (takes_stacks)
            pacing_catch_up(&pacing);
    }
}

void lifecycle_exit(struct probe *probe)
{
    bool was_exiting = atomic_exchange(&probe->exiting, true);

    if (atomic_load(&probe->has_loaders) && staging_flush_all(&probe->staging, EXIT_PATIENCE_MS))
        staging_flush(&probe->staging, MARK_EXITING);
    /* A child of a fork is not traced, and may have inherited the lock as taken. */
    if (!was_exiting && atomic_load(&probe->has_loaders) && getpid() == probe->pid)
        let_loaders_read_mappings(probe);
}
