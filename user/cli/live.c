#include "cli/live.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/invoker.h"
#include "cli/launch.h"
#include "cli/witness.h"
#include "gctrace/control.h"
#include "session/kernel.h"
#include "target/library.h"

#define READER_PATIENCE_NS (250 * NS_PER_MS)

enum {
    OPTION_RING_SIZE = 0x100,
    OPTION_LOG,
};

static uint32_t ring_size_argument(const struct argp_state *state, const char *text)
{
    uint32_t size = MIN_RING_BYTES;
    uint64_t bytes;
    struct error error;

    if (parse_size(text, &bytes, &error))
        wrong_call(state, "--ring-size: %s", error.text);
    if (bytes < MIN_RING_BYTES || bytes > MAX_RING_BYTES)
        wrong_call(state,
                   "--ring-size: '%s' is out of range: give 128K, which holds the largest event, up to 1G",
                   text);
    while (size < bytes)
        size *= 2;
    return size;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct live *live = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &live->targets;
        state->child_inputs[1] = &live->capture;
        live->capture.first_fd = -1;
        live->ring_bytes = DEFAULT_RING_BYTES;
        return 0;
    case 'd':
        live->duration_ns = duration_argument(state, "--duration", argument);
        if (!live->duration_ns)
            wrong_call(state,
                       "--duration: '%s' is no time at all: leave the option out to trace until Ctrl-C",
                       argument);
        return 0;
    case OPTION_RING_SIZE:
        live->ring_bytes = ring_size_argument(state, argument);
        return 0;
    case OPTION_LOG:
        live->log_path = argument;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option live_options[] = {
    {"duration", 'd', "T", 0,
     "Stop tracing after this long, such as 30s or 00:05:00; a launched command runs on", 0},
    {"ring-size", OPTION_RING_SIZE, "SIZE", 0, "Kernel buffer for events, 128K to 1G (default 8M)", 0},
    {"log", OPTION_LOG, "FILE", 0, "Write the results to FILE, apart from a launched command's output", 0},
    {0},
};

const struct argp live_parser = {
    .options = live_options,
    .parser = parse,
    .children = (const struct argp_child[]){{.argp = &targets_parser}, {.argp = &capture_parser}, {0}}};

bool live_takes_for_file(const struct argp_state *state, const char *argument)
{
    return !state->quoted && argument[strspn(argument, "0123456789")];
}

void live_refuse_options(const struct argp_state *state, const struct live *live, const char *path)
{
    if (live->targets.pid_count || live->targets.command || live->duration_ns || live->capture.path ||
        live->log_path)
        wrong_call(state,
                   "'%s' is taken for a file to read, which goes with no option of a live trace; put -- "
                   "before a command",
                   path);
}

int live_open_output(struct live *live, struct error *error)
{
    int result = kernel_check_rights(error);

    return result ? result : outlet_open(&live->outlet, live->log_path, error);
}

struct run {
    struct live *live;
    int signals;
    int witness;
    pid_t child; /* 0 if none runs */
    int child_status;
    bool interrupted;
    unsigned refusals;
};

static void complain(void *context, pid_t pid, const struct error *error)
{
    struct run *run = context;

    say("%s", error->text);
    run->refusals += pid != 0;
}

/* Signals come through a descriptor. SIGPIPE and SIGXFSZ are only blocked, so that a write fails instead. */
static int take_over_signals(const struct live *live, struct inheritance *inheritance)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    static const int only_forwarded[] = {SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD};
    sigset_t taken;
    sigset_t blocked;

    sigemptyset(&taken);
    for (size_t i = 0; i < ARRAY_SIZE(stopping); i++) {
        struct sigaction action;

        /* SIGHUP stays ignored under nohup. SIGINT does not, as a shell ignores it for every background job.
         */
        if (stopping[i] != SIGHUP || (!sigaction(SIGHUP, NULL, &action) && action.sa_handler != SIG_IGN))
            sigaddset(&taken, stopping[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(only_forwarded) && live->targets.command; i++)
        sigaddset(&taken, only_forwarded[i]);
    blocked = taken;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &inheritance->signal_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->child_action);
    return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

static void read_signals(struct run *run)
{
    struct signalfd_siginfo signal;

    while (read(run->signals, &signal, sizeof(signal)) == sizeof(signal)) {
        if (!run->child)
            run->interrupted = true;
        else if (signal.ssi_signo != SIGCHLD)
            launch_forward(run->child, run->witness, &signal);
        else if (waitpid(run->child, &run->child_status, WNOHANG) == run->child)
            run->child = 0;
    }
}

static bool goes_on(const struct run *run)
{
    const struct targets *targets = &run->live->targets;

    if (targets->command)
        return run->child != 0;
    return !run->interrupted &&
           (!targets->pid_count || session_targets(run->live->session) > run->live->targets_done);
}

/* Waits for a signal, for room to write, and if `session` is not -1 for that. Returns a failure to write. */
static int await(struct run *run, int session, uint64_t deadline_ns)
{
    struct outlet *outlet = &run->live->outlet;
    struct pollfd fds[] = {
        {.fd = run->signals, .events = POLLIN},
        {.fd = outlet->fd, .events = outlet->backlog.size ? POLLOUT : 0},
        {.fd = session, .events = POLLIN},
    };

    poll(fds, ARRAY_SIZE(fds), ms_until(deadline_ns));
    if (fds[0].revents)
        read_signals(run);
    return fds[1].revents & (POLLERR | POLLHUP) ? -EPIPE : outlet_drain(outlet);
}

/* Returns the first failure to write. */
static int trace(struct run *run)
{
    struct live *live = run->live;
    uint64_t deadline_ns = UINT64_MAX;
    int result = 0;

    while (!result && goes_on(run) && monotonic_ns() < deadline_ns) {
        /* The time counts from when tracing is under way, so that a short duration is not spent on attaching.
         */
        if (live->duration_ns && deadline_ns == UINT64_MAX &&
            (live->analysis.processes_seen || !session_starting(run->live->session)))
            deadline_ns = monotonic_ns() + live->duration_ns;
        result =
            await(run, outlet_is_clogged(&live->outlet) ? -1 : session_fd(run->live->session), deadline_ns);
        if (!result && !outlet_is_clogged(&live->outlet))
            result = session_process(run->live->session);
        if (!result)
            result = analysis_tick(&live->analysis);
        if (!result)
            result = outlet_drain(&live->outlet);
    }
    return result ? result : session_finish(run->live->session);
}

/* A slow reader gets everything, unless gctrace is told to stop and the reader takes nothing more. */
static int write_backlog(struct run *run)
{
    struct outlet *outlet = &run->live->outlet;
    int result = outlet_drain(outlet);

    while (!result && outlet->backlog.size) {
        size_t before = outlet->backlog.size;
        bool hurried = run->interrupted;

        result = await(run, -1, hurried ? monotonic_ns() + READER_PATIENCE_NS : UINT64_MAX);
        if (!result && hurried && outlet->backlog.size == before)
            result = -ETIMEDOUT;
    }
    return result;
}

static int begin(struct run *run, const char *library, const struct inheritance *inheritance,
                 struct error *error)
{
    struct live *live = run->live;
    const struct targets *targets = &live->targets;
    struct session_options options = {
        .library = library,
        .trusted_uid = invoker_uid(),
        .flags = (live->names ? STATE_STACKS : 0) | live->forcing,
        .causes = live->causes,
        .late_stacks = !live->capture.no_stacks,
        .ring_bytes = live->ring_bytes,
        .follow = targets->pid_count ? FOLLOW_NONE : FOLLOW_ALL,
        .sink = live->names || live->namer.type_arguments ? namer_sink(&live->namer)
                                                          : analysis_sink(&live->analysis),
        .complain = complain,
        .complain_context = run,
    };
    int result = 0;

    if (targets->command)
        options.follow = FOLLOW_CHILDREN;
    memcpy(options.providers, live->providers, sizeof(options.providers));
    if (live->capture.path)
        result = capture_open(&live->capture, targets->command || targets->pid_count == 1, error);
    if (!result)
        result = session_open(&run->live->session, &options, error);
    if (result)
        return result;
    if (options.follow == FOLLOW_ALL)
        say("tracing every .NET process, present and future; Ctrl-C ends it");
    for (size_t i = 0; i < targets->pid_count; i++)
        session_add(run->live->session, targets->pids[i]);
    if (targets->command)
        run->witness = witness_start(targets->command);
    if (targets->command)
        result = run->child =
            launch(targets->command, library, session_token(run->live->session), inheritance, error);
    if (result < 0)
        session_close(run->live->session);
    return result < 0 ? result : 0;
}

static int conclude(struct run *run, int write_result)
{
    const struct live *live = run->live;
    int backlog_result = write_backlog(run);
    bool unwritten;

    write_result = write_result ? write_result : backlog_result;
    unwritten = write_result && write_result != -EPIPE;
    if (write_result == -ETIMEDOUT)
        say("the last %zu bytes of the results were not written, since nothing reads them",
            live->outlet.backlog.size);
    else if (unwritten)
        say("the trace has stopped, since its results cannot be written: %s", strerror(-write_result));
    if (live->targets.command && run->child)
        say("tracing has ended; waiting for the command");
    while (run->child) {
        poll(&(struct pollfd){.fd = run->signals, .events = POLLIN}, 1, -1);
        read_signals(run);
    }
    if (!live->analysis.processes_seen && !run->refusals && !live->targets.pid_count && !run->child_status)
        say("no .NET process was seen%s",
            live->targets.command ? " before the command ended: if it leaves one running, trace that with -p"
                                  : "");
    if (live->targets.command)
        return launch_status(run->child_status);
    return unwritten || (live->targets.pid_count && run->refusals) ? STATUS_FAILED : STATUS_OK;
}

/* A rundown names the code that is there at the start, so that a process that is killed still has names, and
 * load events the code that comes later. */
static void ask_for_names(struct provider_state providers[PROVIDER_COUNT])
{
    struct provider_state *runtime = &providers[PROVIDER_RUNTIME];

    provider_merge(runtime, &(struct provider_state){KEYWORD_LOADER | KEYWORD_JIT, LEVEL_INFORMATIONAL, 1});
    provider_merge(&providers[PROVIDER_RUNDOWN],
                   &(struct provider_state){RUNDOWN_KEYWORDS, LEVEL_INFORMATIONAL, 1});
}

int live_run(struct live *live)
{
    struct inheritance inheritance;
    struct run run = {.live = live, .witness = -1, .signals = take_over_signals(live, &inheritance)};
    struct observer capture = capture_observer(&live->capture);
    char library[PATH_MAX];
    struct error error;
    int status;

    raise_open_files(&inheritance.open_files);
    live->namer.sink = analysis_sink(&live->analysis);
    live->names |= live->capture.path && !live->capture.no_stacks;
    if (live->names)
        ask_for_names(live->providers);
    if (live->capture.path)
        analysis_observe(&live->analysis, &capture);
    if (run.signals < 0) {
        say("cannot watch for signals: %m");
        status = STATUS_FAILED;
    } else if (library_locate(library, &error) || begin(&run, library, &inheritance, &error)) {
        capture_close(&live->capture);
        status = failed(&error);
    } else {
        int write_result = trace(&run);

        session_close(live->session);
        capture_close(&live->capture);
        status = conclude(&run, write_result);
    }
    close_fd(&run.signals);
    close_fd(&run.witness);
    outlet_close(&live->outlet);
    namer_free(&live->namer);
    analysis_free(&live->analysis);
    targets_free(&live->targets);
    return status;
}
