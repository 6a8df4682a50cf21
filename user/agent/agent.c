#include "agent/agent.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>

#include "agent/self_metrics.h"
#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "run/io/invoker.h"
#include "run/io/message.h"
#include "source/bpf/kernel.h"
#include "view/summary.h"

#define DEFAULT_MEMORY_BYTES (32 * MIB)
#define DEFAULT_MEMORY_WITH_STACKS_BYTES (128 * MIB)
/* Nobody watches the lines, and each wake-up costs more than the events that it finds. */
#define TICK_NS (100 * NS_PER_MS)
/* Taking and naming a stack costs the target time, so it is only for a thread that could cause a capture. */
#define LATE_STACK_DIVISOR 4
#define MEMORY_INTERVAL_NS (10 * NS_PER_S)
#define MEMORY_CPU_DIVISOR 500
#define TRIM_INTERVAL_NS (5 * NS_PER_S)

static void write_metrics(void *context, FILE *out)
{
    struct agent *agent = context;

    metrics_write(&agent->metrics, out);
    self_metrics_write(out, trace_count(&agent->live.trace), &agent->live.trace.analysis, &agent->recorder,
                       map_count(&agent->switched_off), say_dropped());
}

static uint64_t serve(void *context)
{
    struct agent *agent = context;

    /* What ended processes and past scrapes took lies among what is still in use. */
    if (monotonic_ns() > agent->trimmed_ns + TRIM_INTERVAL_NS) {
        malloc_trim(0);
        agent->trimmed_ns = monotonic_ns();
    }
    return server_serve(&agent->server);
}

static void take_request(void *context)
{
    struct agent *agent = context;

    if (!map_count(&agent->recorder.recordings))
        say("there is nothing to capture: %s",
            agent->no_recorder ? "--no-record is on" : "no process is traced");
    recorder_request(&agent->recorder);
}

static int note_state(void *context, const struct process_result *process, const struct event *event)
{
    struct map *switched_off = &((struct agent *)context)->switched_off;
    uint32_t key = event->type->key;
    void *was_off;

    if (key == EVENT_Process && process_runtime_major(process) > LAST_KNOWN_RUNTIME)
        say("process %u: " NEWER_RUNTIME_NOTICE, process->pid, LAST_KNOWN_RUNTIME);
    if (key != EVENT_RuntimeState && key != EVENT_End)
        return 0;
    was_off = map_find(switched_off, process->pid);
    if (key == EVENT_End || turns_gc_events_on(event)) {
        if (was_off && key != EVENT_End)
            say("the GC events of process %u are on again", process->pid);
        if (was_off)
            map_remove(switched_off, was_off);
        return 0;
    }
    if (!was_off)
        say("the GC events of process %u have been turned off, so its GCs are neither counted nor recorded "
            "until `gctrace enable runtime:gc -p %u`",
            process->pid, process->pid);
    return map_get(switched_off, process->pid, 1) ? 0 : -ENOMEM;
}

static void tell_capture(void *context, const struct pending_capture *capture, int result)
{
    const char *folder = ((struct agent *)context)->recorder.archive.folder ?: DEFAULT_FOLDER;

    if (result)
        say("cannot write %s/%s: %s", folder, capture->name,
            result == -EFBIG       ? "it is larger than --record-disk"
            : result == -ECANCELED ? "the snapshot was not taken"
            : result == -ENOBUFS   ? "the disk has not taken the captures before it"
                                   : strerror(-result));
    else
        say("wrote %s/%s (%s)", folder, capture->name, BYTES_TEXT(capture->size));
}

/* Under sudo, it is made and must be writable as the user who named it. */
static int open_named_folder(const char *path)
{
    SCOPED_FD int folder = -1;

    invoker_make_folder(path);
    folder = invoker_open(path, O_RDONLY | O_DIRECTORY);
    return folder >= 0 && invoker_may_write_in(path_of_fd(folder).text) ? take_fd(&folder) : -errno;
}

static int open_folder(const char *path)
{
    int folder;

    if (path)
        return open_named_folder(path);
    mkdir(DEFAULT_FOLDER, 0750);
    folder = open(DEFAULT_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? -errno : folder;
}

static int check_folder(struct agent *agent, struct error *error)
{
    SCOPED_FD int folder = open_folder(agent->recorder.archive.folder);

    if (folder < 0 || faccessat(folder, ".", W_OK, AT_EACCESS))
        return fail(error, errno,
                    "cannot write captures in %s: %m; give a --record-dir that your own user may write, or "
                    "--no-record",
                    agent->recorder.archive.folder ?: DEFAULT_FOLDER);
    return 0;
}

static int run_agent(struct agent *agent)
{
    struct source_options *trace = &agent->live.trace.options;
    struct observer observers[] = {{.event = note_state, .context = agent},
                                   metrics_observer(&agent->metrics),
                                   recorder_observer(&agent->recorder)};

    trace->providers[PROVIDER_RUNTIME] = GC_STATE;
    trace->tick_ns = TICK_NS;
    trace->memory =
        (struct memory_sampling){.interval_ns = MEMORY_INTERVAL_NS, .cpu_divisor = MEMORY_CPU_DIVISOR};
    agent->live.trace.analysis.keeps_little = true;
    trace->late_stack_ns = agent->no_recorder ? UINT64_MAX : agent->recorder.over_ns / LATE_STACK_DIVISOR;
    if (agent->stacks) {
        trace->providers[PROVIDER_RUNTIME].level = LEVEL_VERBOSE;
        trace->wants = WANT_STACKS;
        trace->tick_ns = 0;
    }
    if (!agent->recorder.max_bytes)
        agent->recorder.max_bytes = agent->stacks ? DEFAULT_MEMORY_WITH_STACKS_BYTES : DEFAULT_MEMORY_BYTES;
    for (int i = 0; i < 2 + !agent->no_recorder; i++)
        analysis_observe(&agent->live.trace.analysis, &observers[i]);
    agent->live.service = (struct service){agent->server.fd, serve, take_request, NULL, agent};
    say("serving %s/metrics", agent->server.url);
    if (!agent->no_recorder)
        say("captures of pauses of %s or more go to %s", TIME_TEXT(agent->recorder.over_ns),
            agent->recorder.archive.folder ?: DEFAULT_FOLDER);
    say_never_wait();
    return live_run(&agent->live);
}

static void do_nothing(int number)
{
    (void)number;
}

/* Until the trace reads them. A handler, unlike a blocked or ignored signal, is not left to a launched
 * command. */
static void survive_early_signals(void)
{
    static const int numbers[] = {SIGUSR1, SIGHUP};
    struct sigaction old;

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (!sigaction(numbers[i], NULL, &old) && old.sa_handler == SIG_DFL)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                      NULL);
}

int agent_init(struct agent *agent)
{
    struct error error;

    survive_early_signals();
    *agent = (struct agent){
        .live = {.trace.options.causes = true, .targets.may_be_absent = true},
        .server = {write_metrics, agent},
        .recorder = {.over_ns = NS_PER_S,
                     .window_ns = 60 * NS_PER_S,
                     .interval_ns = 60 * NS_PER_S,
                     .tell = tell_capture,
                     .context = agent,
                     .archive = {.max_bytes = 512 * MIB,
                                 .open_folder = open_folder,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER}},
    };
    return endpoint_parse(&agent->endpoint, DEFAULT_LISTEN, &error) ? failed(&error) : STATUS_OK;
}

int agent_main(struct agent *agent)
{
    struct error error;
    size_t unwritten;
    int status;

    if (kernel_check_rights(&error) || server_open(&agent->server, &agent->endpoint, &error) ||
        (!agent->no_recorder && check_folder(agent, &error)))
        status = failed(&error);
    else
        status = run_agent(agent);
    server_close(&agent->server);
    metrics_free(&agent->metrics);
    map_clear(&agent->switched_off, NULL);
    unwritten = recorder_close(&agent->recorder);
    if (unwritten)
        say("%zu captures were not written, since the disk does not take them", unwritten);
    return status || !unwritten ? status : STATUS_FAILED;
}
