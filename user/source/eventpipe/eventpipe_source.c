#include "source/eventpipe/eventpipe_source.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <utlist.h>

#include "base/scope.h"
#include "source/eventpipe/unlinked.h"
#include "source/refusals.h"
#include "target/inspect.h"

#define TICK_NS (25 * NS_PER_MS)
#define SEARCH_INTERVAL_NS NS_PER_S
/* For this long, a launched command's runtime is looked for in every turn. */
#define LAUNCH_NS (2 * NS_PER_S)
#define LAST_SAMPLE_WAIT_NS (500 * NS_PER_MS)
#define READY_PER_TURN 64

struct target {
    struct unlinked unlinked;
    bool asked_for; /* by name, and not merely found */
    bool is_leaving;
    struct target *prev, *next;
};

struct eventpipe_source {
    struct source source;
    struct source_options options;
    struct samplers samplers;
    struct refusals refusals;
    struct target *targets;
    int epoll;
    int timer;
    uint64_t opened_ns;
    uint64_t search_ns; /* when the next is due */
    uint64_t finish_ns; /* until when last samples are waited for; 0 while the trace goes on */
    int failure;
};

static struct target *find(const struct eventpipe_source *eventpipe, pid_t pid)
{
    struct target *target;

    DL_SEARCH_SCALAR(eventpipe->targets, target, unlinked.proc.pid, pid);
    return target;
}

static void refuse(struct eventpipe_source *eventpipe, pid_t pid, bool asked_for, int result,
                   const struct error *error)
{
    if (asked_for || refusals_add(&eventpipe->refusals, pid, result))
        eventpipe->options.complain(eventpipe->options.complain_context, pid, result, error);
}

static void remove_target(struct eventpipe_source *eventpipe, struct target *target)
{
    epoll_ctl(eventpipe->epoll, EPOLL_CTL_DEL, target->unlinked.fd, NULL);
    unlinked_free(&target->unlinked);
    DL_DELETE(eventpipe->targets, target);
    free(target);
}

static int check(const struct eventpipe_source *eventpipe, const struct proc *proc, struct error *error)
{
    struct target *target;
    int count;

    DL_COUNT(eventpipe->targets, target, count);
    if (count >= MAX_TARGETS)
        return fail(error, ENOSPC, "process %d is left out: one trace takes %d processes at most", proc->pid,
                    MAX_TARGETS);
    if (geteuid() && proc->uid != geteuid())
        return fail(error, EPERM, "process %d is another user's: run gctrace as that user, or with sudo",
                    proc->pid);
    /* Otherwise its relay waits for the runtime. */
    if (eventpipe->options.wants & WANT_NO_EVENTS && !proc_runtime_threads(proc).finalizer)
        return inspect_runtime(proc, error);
    return 0;
}

static int open_target(struct eventpipe_source *eventpipe, pid_t pid, bool asked_for, struct error *error)
{
    SCOPED_PROC struct proc proc;
    struct target *target;
    int result = proc_open(&proc, pid, error) ?: check(eventpipe, &proc, error);

    if (result)
        return result;
    target = calloc(1, sizeof(*target));
    if (!target)
        return fail(error, ENOMEM, "out of memory");
    target->asked_for = asked_for;
    DL_APPEND(eventpipe->targets, target);
    result = unlinked_open(&target->unlinked, &proc, &eventpipe->options, NULL, &eventpipe->samplers,
                           eventpipe->epoll);
    if (result) {
        remove_target(eventpipe, target);
        return fail(error, -result, "cannot watch process %d: %s", pid, strerror(-result));
    }
    epoll_ctl(eventpipe->epoll, EPOLL_CTL_ADD, target->unlinked.fd,
              &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT, .data.ptr = target});
    return 0;
}

static void add(struct eventpipe_source *eventpipe, pid_t pid, bool asked_for)
{
    struct error error;
    int result = find(eventpipe, pid) ? 0 : open_target(eventpipe, pid, asked_for, &error);

    if (result)
        refuse(eventpipe, pid, asked_for, result, &error);
}

static void try_again(void *eventpipe, pid_t pid)
{
    add(eventpipe, pid, false);
}

static void add_if_wanted(void *context, pid_t pid)
{
    struct eventpipe_source *eventpipe = context;
    SCOPED_PROC struct proc proc = {.dir = -1};
    struct error error;

    if (find(eventpipe, pid) || map_find(&eventpipe->refusals.by_pid, pid) || proc_open(&proc, pid, &error) ||
        !proc_has_memory(&proc))
        return;
    if (eventpipe->options.follow == FOLLOW_CHILDREN) {
        if (proc_descends_from(pid, getpid()) && proc_runtime_threads(&proc).finalizer)
            add(eventpipe, pid, false);
    } else if (selection_takes(&eventpipe->options.selection, &proc)) {
        if (selection_check_consent(&proc, &error))
            refuse(eventpipe, pid, false, -ECANCELED, &error);
        else
            add(eventpipe, pid, false);
    }
}

/* Without BPF nothing tells of a runtime that starts. */
static void search(struct eventpipe_source *eventpipe)
{
    bool follows_children = eventpipe->options.follow == FOLLOW_CHILDREN;

    if (eventpipe->options.follow == FOLLOW_NONE || eventpipe->finish_ns ||
        monotonic_ns() < eventpipe->search_ns)
        return;
    (follows_children ? proc_each : proc_each_runtime)(add_if_wanted, eventpipe);
    refusals_review(&eventpipe->refusals, try_again, eventpipe);
    if (!follows_children || eventpipe->targets || monotonic_ns() > eventpipe->opened_ns + LAUNCH_NS)
        eventpipe->search_ns = monotonic_ns() + SEARCH_INTERVAL_NS;
}

static void tell_of_failed_sampling(struct eventpipe_source *eventpipe, struct target *target)
{
    struct unlinked *unlinked = &target->unlinked;
    bool is_the_aim = eventpipe->options.memory.is_the_aim;
    struct error error;

    sampler_describe_failure(&unlinked->sampler, &error);
    eventpipe->options.complain(eventpipe->options.complain_context, is_the_aim ? unlinked->proc.pid : 0,
                                unlinked->sampler.failure, &error);
    sampler_close(&unlinked->sampler);
    target->is_leaving |= is_the_aim && unlinked->session.stage != SESSION_STREAMING && target->asked_for;
}

static void advance(struct eventpipe_source *eventpipe, struct target *target)
{
    struct unlinked *unlinked = &target->unlinked;

    if (!target->is_leaving)
        eventpipe->failure = unlinked_advance(unlinked);
    if (unlinked->sampler.failure)
        tell_of_failed_sampling(eventpipe, target);
    if (unlinked->described)
        refusals_remove(&eventpipe->refusals, unlinked->proc.pid);
    target->is_leaving |= unlinked->is_refused || unlinked_is_cut_off(unlinked) ||
                          (eventpipe->finish_ns &&
                           (!sampler_is_busy(&unlinked->sampler) || monotonic_ns() > eventpipe->finish_ns));
    if (eventpipe->failure || !target->is_leaving || !unlinked_drain(unlinked))
        return;
    if (!unlinked->described && !eventpipe->finish_ns)
        refuse(eventpipe, unlinked->proc.pid, target->asked_for, unlinked_refusal(unlinked),
               &unlinked->why_error);
    eventpipe->failure = unlinked_finish(unlinked);
    remove_target(eventpipe, target);
}

static int drain(struct source *source, struct error *error)
{
    struct eventpipe_source *eventpipe = (struct eventpipe_source *)source;
    struct epoll_event ready[READY_PER_TURN];
    int count = epoll_wait(eventpipe->epoll, ready, READY_PER_TURN, 0);
    struct target *target;
    struct target *next;
    uint64_t ticks;

    for (int i = 0; i < count; i++)
        if (ready[i].data.ptr)
            ((struct target *)ready[i].data.ptr)->is_leaving = true;
    if (read(eventpipe->timer, &ticks, sizeof(ticks)) > 0)
        search(eventpipe);
    eventpipe->samplers.started = 0;
    DL_FOREACH_SAFE (eventpipe->targets, target, next)
        if (!eventpipe->failure)
            advance(eventpipe, target);
    return source_stopped(eventpipe->failure, error);
}

static void close_source(struct source *source)
{
    struct eventpipe_source *eventpipe = (struct eventpipe_source *)source;

    while (eventpipe->targets)
        remove_target(eventpipe, eventpipe->targets);
    refusals_free(&eventpipe->refusals);
    close_fd(&eventpipe->timer);
    close_fd(&eventpipe->epoll);
    free(eventpipe);
}

static int open_source(struct source **opened, const struct source_options *options, struct error *error)
{
    struct eventpipe_source *eventpipe = malloc(sizeof(*eventpipe));
    struct itimerspec ticks = {.it_value.tv_nsec = 1,
                               .it_interval.tv_nsec = (long)(options->tick_ns ?: TICK_NS)};
    int result;

    if (!eventpipe)
        return fail(error, ENOMEM, "out of memory");
    *eventpipe =
        (struct eventpipe_source){.source.type = &eventpipe_source_type,
                                  .options = *options,
                                  .samplers.options = options->memory,
                                  .epoll = epoll_create1(EPOLL_CLOEXEC),
                                  .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
                                  .opened_ns = monotonic_ns()};
    if (epoll_ctl(eventpipe->epoll, EPOLL_CTL_ADD, eventpipe->timer,
                  &(struct epoll_event){.events = EPOLLIN}) ||
        timerfd_settime(eventpipe->timer, 0, &ticks, NULL)) {
        result = fail(error, errno, "cannot set up the trace's timer: %m");
        close_source(&eventpipe->source);
        return result;
    }
    *opened = &eventpipe->source;
    return 0;
}

static int descriptor(const struct source *source)
{
    return ((const struct eventpipe_source *)source)->epoll;
}

static int set_provider(struct source *source, pid_t pid, enum provider provider,
                        const struct provider_state *state, struct error *error)
{
    (void)source, (void)pid, (void)provider, (void)state;
    return fail(error, ENOTSUP,
                "a trace without BPF keeps the providers that it started with: start another");
}

static void add_process(struct source *source, pid_t pid)
{
    add((struct eventpipe_source *)source, pid, true);
}

static struct source_counts count_processes(const struct source *source)
{
    const struct eventpipe_source *eventpipe = (const struct eventpipe_source *)source;
    struct source_counts counts = {.opted_out = refusals_opted_out(&eventpipe->refusals),
                                   .missed = eventpipe->refusals.missed};
    const struct target *target;

    counts.refused = map_count(&eventpipe->refusals.by_pid) - counts.opted_out;
    DL_FOREACH (eventpipe->targets, target) {
        counts.targets++;
        counts.traced += target->unlinked.described;
        counts.starting += !target->unlinked.described;
    }
    return counts;
}

static int finish(struct source *source, struct error *error)
{
    struct eventpipe_source *eventpipe = (struct eventpipe_source *)source;
    struct target *target;
    int result;

    eventpipe->finish_ns = monotonic_ns() + LAST_SAMPLE_WAIT_NS;
    DL_FOREACH (eventpipe->targets, target)
        sampler_request_last(&target->unlinked.sampler);
    while (!(result = drain(source, error)) && eventpipe->targets)
        poll(&(struct pollfd){.fd = eventpipe->epoll, .events = POLLIN}, 1, -1);
    return result;
}

const struct source_type eventpipe_source_type = {
    .open = open_source,
    .descriptor = descriptor,
    .drain = drain,
    .close = close_source,
    .set_provider = set_provider,
    .add_process = add_process,
    .count = count_processes,
    .finish = finish,
};
