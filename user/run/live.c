#include "run/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "run/group_signals.h"
#include "run/io/descriptor_limit.h"
#include "run/io/invoker.h"
#include "run/io/message.h"
#include "run/io/progress.h"
#include "run/launch.h"
#include "source/bpf/kernel.h"
#include "source/usdt/library.h"

#define READER_PATIENCE_NS (250 * NS_PER_MS)
/* Of lines that wait for their reader while a recording goes on. */
#define MAX_BACKLOG_BYTES ((size_t)16 * 1024 * 1024)

int live_open_output(struct live *live, struct error *error)
{
    int result = live->trace.no_bpf ? 0 : kernel_check_rights(error);

    result = result ?: output_queue_open(&live->output_queue, live->log_path, error);
    if (result)
        targets_free(&live->targets);
    return result;
}

struct run {
    struct live *live;
    int signals;
    int group_watcher;
    pid_t child; /* 0 if none runs */
    int child_status;
    unsigned refusals;
    struct map done; /* pids that have sent the last event, and are still traced */
    bool job_failed; /* a last event did not come, or told of a failure */
    uint64_t dropped_lines;
};

static bool is_daemon(const struct live *live)
{
    return live->service.requested;
}

/* A service meets short-lived processes all day, and counts those that it misses. */
static void complain(void *context, pid_t pid, int code, const struct error *error)
{
    struct run *run = context;

    if (code != -ESRCH || !run->live->service.serve || run->live->targets.pid_count)
        say("%s", error->text);
    run->refusals += pid != 0;
}

static int note_event(void *context, const struct process_result *process, const struct event *event)
{
    struct run *run = context;

    if (event->type->key != run->live->last_event)
        return 0;
    run->job_failed |= event->type->key != EVENT_Memory && FIELDS_OF(Outcome, event).Outcome != JOB_COMPLETE;
    return map_get(&run->done, process->pid, 1) ? 0 : -ENOMEM;
}

static int note_end(void *context, const struct process_result *process)
{
    struct run *run = context;
    void *done = map_find(&run->done, process->pid);

    if (done)
        map_remove(&run->done, done);
    run->job_failed = !run->live->targets.command && (run->job_failed || !done);
    run->live->capture.lacks_result = run->job_failed;
    return 0;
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
    if (is_daemon(live))
        sigaddset(&taken, SIGUSR1);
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
        if (signal.ssi_signo == SIGUSR1 && is_daemon(run->live))
            run->live->service.requested(run->live->service.context);
        else if (signal.ssi_signo == SIGHUP && is_daemon(run->live) && !run->child)
            say("SIGHUP changes nothing, since there is no file to read again; SIGTERM stops the agent");
        else if (!run->child)
            run->live->interrupted |= signal.ssi_signo != SIGCHLD && signal.ssi_signo != SIGWINCH;
        else if (signal.ssi_signo != SIGCHLD)
            launch_forward(run->child, run->group_watcher, &signal);
        else if (waitpid(run->child, &run->child_status, WNOHANG) == run->child)
            run->child = 0;
    }
}

static bool goes_on(const struct run *run)
{
    const struct targets *targets = &run->live->targets;

    if (targets->command)
        return run->child != 0;
    return !run->live->interrupted &&
           (!targets->pid_count || trace_count(&run->live->trace).targets > map_count(&run->done));
}

/* Waits for a signal, for room to write, and if `events` is not -1 for that and the service. */
static void await(struct run *run, int events, uint64_t deadline_ns)
{
    struct output_queue *output_queue = &run->live->output_queue;
    struct pollfd fds[] = {
        {.fd = run->signals, .events = POLLIN},
        {.fd = output_queue_fd(output_queue), .events = output_queue_waiting(output_queue) ? POLLOUT : 0},
        {.fd = events, .events = POLLIN},
        {.fd = events >= 0 && run->live->service.serve ? run->live->service.fd : -1, .events = POLLIN},
    };

    poll(fds, ARRAY_SIZE(fds), ms_until(deadline_ns));
    if (fds[0].revents)
        read_signals(run);
    if (fds[1].revents & (POLLERR | POLLHUP))
        output_queue_fail(output_queue, -EPIPE);
    output_queue_drain(output_queue);
}

static bool is_under_way(const struct trace *trace)
{
    return trace->analysis.processes_seen || !trace_count(trace).starting;
}

static bool records(const struct live *live)
{
    return live->capture.path || live->writes_files;
}

/* Events wait in the kernel for a slow reader, unless a recording would be the worse for it. */
static bool is_held_up(const struct live *live)
{
    return output_queue_is_clogged(&live->output_queue) && !records(live);
}

static int take_turn(struct run *run)
{
    struct live *live = run->live;
    struct output_queue *output_queue = &live->output_queue;
    size_t waiting = output_queue_waiting(output_queue);
    int result = is_held_up(live) ? 0 : trace_take_turn(&live->trace);

    if (live->streams && records(live) && waiting > MAX_BACKLOG_BYTES)
        run->dropped_lines += output_queue_drop_since(output_queue, waiting);
    if (!output_queue_drain(output_queue) && live->streams && output_queue->has_written &&
        !output_queue->file->committed)
        output_queue_fail(output_queue, output_file_commit(output_queue->file));
    return result;
}

/* A launched command has the terminal to itself, and so has a service with a descriptor. */
static void show_progress(const struct live *live, uint64_t deadline_ns)
{
    uint64_t left_ns = saturating_sub(deadline_ns, monotonic_ns());

    if (deadline_ns != UINT64_MAX && !live->targets.command &&
        (!live->service.serve || live->service.fd < 0) && progress_is_due())
        progress_show("tracing: %s of %s, %" PRIu64 " s to go",
                      show_percent(100 - percent_of(left_ns, live->duration_ns)).text,
                      show_long_duration(live->duration_ns).text,
                      (uint64_t)((left_ns + NS_PER_S - 1) / NS_PER_S));
}

/* Returns the failure that stopped it. If the output fails, the other results are still finished. */
static int run_loop(struct run *run)
{
    struct live *live = run->live;
    uint64_t deadline_ns = UINT64_MAX;
    uint64_t service_ns = UINT64_MAX;
    bool has_output = true;
    int result = take_turn(run);

    while (!result && (has_output || records(live)) && goes_on(run) && monotonic_ns() < deadline_ns) {
        /* The time counts from when tracing is under way, so that a short duration is not spent on attaching.
         */
        if (live->duration_ns && deadline_ns == UINT64_MAX && is_under_way(&live->trace))
            deadline_ns = monotonic_ns() + live->duration_ns;
        await(run, is_held_up(live) ? -1 : trace_fd(&live->trace), min_u64(deadline_ns, service_ns));
        result = take_turn(run);
        if (!result && live->service.serve)
            service_ns = live->service.serve(live->service.context);
        if (has_output && live->output_queue.failure && records(live) && !live->last_event)
            say("%s takes no more results; the recording goes on", live->output_queue.file->path);
        has_output = !live->output_queue.failure;
        show_progress(live, deadline_ns);
    }
    progress_clear();
    if (live->service.stopping)
        live->service.stopping(live->service.context);
    return result ?: trace_finish(&live->trace);
}

/* A slow reader gets everything, unless gctrace is told to stop and the reader takes nothing more. Returns
 * whether all was written that anyone wanted. */
static bool write_backlog(struct run *run)
{
    struct output_queue *output_queue = &run->live->output_queue;

    output_queue_drain(output_queue);
    while (output_queue_waiting(output_queue)) {
        size_t before = output_queue_waiting(output_queue);
        bool hurried = run->live->interrupted;

        await(run, -1, hurried ? monotonic_ns() + READER_PATIENCE_NS : UINT64_MAX);
        if (hurried && output_queue_waiting(output_queue) == before) {
            say("the last %zu bytes of the results were not written, since nothing reads them", before);
            output_queue_fail(output_queue, -ETIMEDOUT);
            return false;
        }
    }
    if (run->dropped_lines)
        say("%" PRIu64 " lines were left out, since their reader had stalled; the recording has their events",
            run->dropped_lines);
    if (!output_queue->failure || output_queue->failure == -EPIPE)
        return !run->dropped_lines;
    say("the results cannot be written to %s: %s", output_queue->file->path,
        strerror(-output_queue->failure));
    return false;
}

static int choose_targets(struct live *live)
{
    struct targets *targets = &live->targets;
    int result = 0;

    for (size_t i = 0; i < targets->pid_count && !result; i++)
        result = trace_add_pid(&live->trace, targets->pids[i]);
    if (targets->command)
        live->trace.options.follow = FOLLOW_CHILDREN;
    else if (!targets->pid_count && !targets->selection.selectors.count)
        live->trace.takes_all = true;
    live->trace.options.selection = targets->selection;
    targets->selection = (struct selection){0};
    return result;
}

/* A failure leaves its message in the trace. */
static int begin(struct run *run, const struct inheritance *inheritance)
{
    struct live *live = run->live;
    struct trace *trace = &live->trace;
    const struct targets *targets = &live->targets;
    int result = (trace->no_bpf ? 0 : library_locate(trace->library, &trace->error)) ?: choose_targets(live);

    trace->options.complain = complain;
    trace->options.complain_context = run;
    trace->options.trusted_uid = invoker_uid();
    if (live->capture.no_stacks)
        trace->options.late_stack_ns = UINT64_MAX;
    if (!result && live->capture.path && !live->capture.first)
        result = capture_open(&live->capture, targets->command || targets->pid_count == 1, &trace->error);
    result = result ?: trace_start(trace);
    if (result)
        return result;
    if (trace->options.follow == FOLLOW_SELECTED && (is_daemon(live) || !live->service.serve))
        say("tracing every .NET process%s, present and future; Ctrl-C ends it",
            trace->takes_all ? "" : " there");
    if (!targets->command)
        return 0;
    run->group_watcher = group_signals_watch(targets->command);
    run->child = launch(targets->command, trace->no_bpf ? NULL : trace->library, trace->source->token,
                        inheritance, &trace->error);
    return run->child < 0 ? run->child : 0;
}

static bool missed_its_targets(const struct run *run)
{
    const struct live *live = run->live;
    bool selected_in_vain =
        live->trace.options.selection.selectors.count && !live->trace.analysis.processes_seen;

    return run->refusals && (live->targets.pid_count || (selected_in_vain && !live->service.serve));
}

/* Returns whether every output holds what it should. */
static bool finish_outputs(struct run *run, int result, bool reached_targets)
{
    struct live *live = run->live;
    bool written = write_backlog(run);
    bool has_result = live->trace.analysis.processes_seen && reached_targets && !run->job_failed &&
                      (!live->has_result || *live->has_result);

    live->cut_short = result != 0;
    if (result)
        say("%s", live->capture.failed ? "the trace has stopped with its recording" : live->trace.error.text);
    if (output_queue_close(&live->output_queue, has_result && !result))
        written = false;
    return written && !result && !live->capture.failed &&
           !(records(live) && run->refusals && !live->trace.analysis.processes_seen);
}

static int conclude(struct run *run, int result)
{
    struct live *live = run->live;
    size_t untraced = live->last_event ? saturating_sub(live->targets.pid_count,
                                                        live->trace.analysis.processes_seen + run->refusals)
                                       : 0;
    bool written = finish_outputs(run, result, !untraced);

    if (live->targets.command && run->child)
        say("tracing has ended; waiting for the command");
    while (run->child) {
        poll(&(struct pollfd){.fd = run->signals, .events = POLLIN}, 1, -1);
        read_signals(run);
    }
    if (is_daemon(live))
        say("stopping");
    else if (untraced)
        say("stopped before %zu of the processes could be traced", untraced);
    else if (!live->trace.analysis.processes_seen && !run->refusals && !live->targets.pid_count &&
             !run->child_status)
        say("no .NET process was seen%s",
            live->targets.command ? " before the command ended: if it leaves one running, trace that with -p"
                                  : "");
    if (run->child_status)
        return launch_status(run->child_status);
    return !written || untraced || missed_its_targets(run) ? STATUS_FAILED : STATUS_OK;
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
    struct run run = {.live = live, .group_watcher = -1, .signals = take_over_signals(live, &inheritance)};
    struct observer capture = capture_observer(&live->capture);
    struct observer progress = {.event = note_event, .ended = note_end, .context = &run};
    struct source_options *options = &live->trace.options;
    int status;

    if (live->last_event)
        analysis_observe(&live->trace.analysis, &progress);
    raise_open_files(&inheritance.open_files);
    if (live->capture.path && !live->capture.no_stacks)
        options->wants |= WANT_STACKS;
    if (live->trace.no_bpf)
        options->wants &= ~(uint32_t)WANT_STACKS;
    if (options->wants & WANT_STACKS)
        ask_for_names(options->providers);
    if (live->capture.path)
        analysis_observe(&live->trace.analysis, &capture);
    if (run.signals < 0)
        error_format(&live->trace.error, "cannot watch for signals: %m");
    if (run.signals < 0 || begin(&run, &inheritance)) {
        status = failed(&live->trace.error);
        capture_close(&live->capture);
        output_queue_close(&live->output_queue, false);
    } else {
        int result = run_loop(&run);

        trace_stop(&live->trace);
        capture_close(&live->capture);
        status = conclude(&run, result);
    }
    close_fd(&run.signals);
    close_fd(&run.group_watcher);
    map_clear(&run.done, NULL);
    trace_free(&live->trace);
    targets_free(&live->targets);
    return status;
}
