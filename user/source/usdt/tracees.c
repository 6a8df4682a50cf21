#include "source/usdt/tracees.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <utlist.h>

#include "base/scope.h"
#include "target/file_reader.h"
#include "target/inspect.h"
#include "target/ipc.h"

/* A load that has lasted long only waits, and must not keep the others waiting too. */
#define MAX_BUSY_LOADS 8
#define BUSY_NS (250 * NS_PER_MS)
#define MAX_LOADS 256
/* Of each turn. Meanwhile the rings are not read, and the processes that have been joined fill them. */
#define JOINING_NS (50 * NS_PER_MS)
/* A process's first session takes it some CPU time, so hundreds at once would starve the machine. One that
 * has taken long is taken to be stuck, and keeps no other waiting. */
#define MAX_STARTING 8
#define STARTING_NS (2 * NS_PER_S)
#define SWEEP_INTERVAL_NS NS_PER_S
/* A runtime refuses sessions just before its process exits, which is no fault to speak of. */
#define EXIT_WAIT_NS (500 * NS_PER_MS)
#define ANSWER_WAIT_NS (10 * NS_PER_S)
/* Starting one runs managed code, which gets on only between pauses. */
#define SESSION_WAIT_NS (60 * NS_PER_S)
/* Among more than a few, the time between two looks at a quiet one grows by this for each, up to a second. */
#define LOOK_NS_A_TRACEE (500 * NS_PER_US)
#define FEW_TRACEES 100

static bool is_leaving(const struct tracee *tracee)
{
    return tracee->stage == TRACEE_LEAVING || tracee->stage == TRACEE_UNLINKED_LEAVING;
}

uint64_t tracees_next_look_ns(const struct tracees *tracees, const struct tracee *tracee, uint64_t now_ns)
{
    const struct link *link = &tracee->link;

    if (tracees->count <= FEW_TRACEES || tracee->stage != TRACEE_LINKED || !link->described ||
        link->order.heap.count || link->owes_credit || link->sampler.job || link->sampler.is_growing)
        return 0;
    return now_ns + min_u64(tracees->count * LOOK_NS_A_TRACEE, NS_PER_S);
}

struct tracee *tracees_find(const struct tracees *tracees, pid_t pid)
{
    struct tracee *tracee;

    DL_FOREACH (tracees->list, tracee)
        if (tracee->pid == pid && !is_leaving(tracee))
            break;
    return tracee;
}

static void watch(struct tracees *tracees, struct tracee *tracee, int operation, int fd)
{
    epoll_ctl(tracees->epoll, operation, fd, &(struct epoll_event){.events = EPOLLIN, .data.ptr = tracee});
}

static void complain(struct tracees *tracees, pid_t pid, int result, const struct error *error)
{
    tracees->options->complain(tracees->options->complain_context, pid, result, error);
}

void tracees_refuse(struct tracees *tracees, pid_t pid, int result, const struct error *error)
{
    if (tracees->options->follow != FOLLOW_SELECTED || refusals_add(&tracees->refusals, pid, result))
        complain(tracees, pid, result, error);
}

void tracees_remove(struct tracees *tracees, struct tracee *tracee)
{
    if (tracee->stage == TRACEE_LEAVING)
        link_free(&tracee->link);
    if (tracee->stage == TRACEE_UNLINKED_LEAVING)
        unlinked_free(&tracee->unlinked);
    tracees->by_slot[tracee->slot] = NULL;
    tracees->count--;
    DL_DELETE(tracees->list, tracee);
    free(tracee);
}

static void stop_loading(struct tracees *tracees, struct tracee *tracee)
{
    watch(tracees, tracee, EPOLL_CTL_DEL, tracee->job.fd);
    tracee->stage = TRACEE_QUEUED;
}

static void reap_later(struct tracees *tracees, const struct child_job *job)
{
    if (job->child)
        (void)growing_add(tracees->unreaped, *job);
}

static void reap(struct tracees *tracees)
{
    for (size_t i = tracees->unreaped.count; i--;)
        if (child_job_reap(&tracees->unreaped.items[i]))
            tracees->unreaped.items[i] = tracees->unreaped.items[--tracees->unreaped.count];
}

void tracees_dismiss(struct tracees *tracees, struct tracee *tracee)
{
    if (tracee->stage == TRACEE_LOADING) {
        stop_loading(tracees, tracee);
        child_job_abandon(&tracee->job);
        reap_later(tracees, &tracee->job);
    }
    tracee->advance_ns = 0;
    if (!is_leaving(tracee))
        state_forget(&tracees->kernel->maps, (uint32_t)tracee->pid);
    if (tracee->stage == TRACEE_QUEUED) {
        tracees_remove(tracees, tracee);
    } else if (tracee->stage == TRACEE_LINKED) {
        watch(tracees, tracee, EPOLL_CTL_DEL, tracee->link.fd);
        close_fd(&tracee->link.fd);
        kernel_remove_target(tracees->kernel, (uint32_t)tracee->pid, tracee->slot);
        tracee->stage = TRACEE_LEAVING;
    } else if (tracee->stage == TRACEE_UNLINKED) {
        watch(tracees, tracee, EPOLL_CTL_DEL, tracee->unlinked.fd);
        kernel_remove_target(tracees->kernel, (uint32_t)tracee->pid, tracee->slot);
        tracee->stage = TRACEE_UNLINKED_LEAVING;
    }
}

/* NULL past the limit, or without memory. */
static struct tracee *new_tracee(struct tracees *tracees, pid_t pid, bool asked_for)
{
    struct tracee *tracee = tracees->count < MAX_TARGETS ? calloc(1, sizeof(*tracee)) : NULL;

    if (!tracee)
        return NULL;
    /* Slots go round, so that a record or a count that is late for one process does not meet the next. */
    while (tracees->by_slot[tracees->next_slot])
        tracees->next_slot = (tracees->next_slot + 1) % MAX_TARGETS;
    *tracee = (struct tracee){.pid = pid, .slot = tracees->next_slot, .asked_for = asked_for};
    tracees->next_slot = (tracees->next_slot + 1) % MAX_TARGETS;
    tracees->by_slot[tracee->slot] = tracee;
    tracees->count++;
    DL_APPEND(tracees->list, tracee);
    return tracee;
}

/* Returns whether the process is now taken without the library. `why` is the reason for that. */
static bool add_unlinked(struct tracees *tracees, pid_t pid, bool asked_for, bool has_socket, int why,
                         const struct error *why_error)
{
    SCOPED_PROC struct proc proc;
    struct tracee *tracee;
    struct error error;

    if (proc_open(&proc, pid, &error) || !proc_runtime_threads(&proc).finalizer ||
        !(tracee = new_tracee(tracees, pid, asked_for)))
        return false;
    tracee->stage = TRACEE_UNLINKED;
    if (unlinked_open(&tracee->unlinked, &proc, tracees->options, &tracees->kernel->slots[tracee->slot],
                      &tracees->samplers, has_socket ? tracees->epoll : -1) ||
        kernel_add_target(tracees->kernel, (uint32_t)pid, tracee->slot, &error)) {
        tracees_dismiss(tracees, tracee);
        return false;
    }
    tracee->unlinked.why = why;
    tracee->unlinked.why_error = *why_error;
    watch(tracees, tracee, EPOLL_CTL_ADD, tracee->unlinked.fd);
    return true;
}

static void give_up(struct tracees *tracees, struct tracee *tracee, int result, const struct error *error)
{
    bool tries_socket =
        tracees->options->takes_unlinked && tracee->stage == TRACEE_QUEUED && may_have_socket(result);
    bool may_go_unlinked = tries_socket || (tracees->samplers.options.is_the_aim && !tracee->link.described);
    bool asked_for = tracee->asked_for;
    pid_t pid = tracee->pid;
    struct error other;

    /* Whoever did not name the process needs no advice on its id. */
    exited_too_soon(tracee->pid, &other);
    tracees_dismiss(tracees, tracee);
    if (may_go_unlinked && add_unlinked(tracees, pid, asked_for, tries_socket, result, error))
        return;
    if (asked_for)
        complain(tracees, pid, result, error);
    else
        tracees_refuse(tracees, pid, result, result == -ESRCH ? &other : error);
}

void tracees_refuse_unlinked(struct tracees *tracees, struct tracee *tracee)
{
    (tracee->asked_for ? complain : tracees_refuse)(tracees, tracee->pid, unlinked_refusal(&tracee->unlinked),
                                                    &tracee->unlinked.why_error);
}

static void steer(struct tracees *tracees, struct tracee *tracee)
{
    struct provider_state providers[PROVIDER_COUNT];

    state_of_target(&tracees->state, (uint32_t)tracee->pid, providers);
    link_steer(&tracee->link, providers);
}

static uint32_t state_flags(const struct tracees *tracees)
{
    uint32_t wants = tracees->options->wants;

    return (wants & WANT_STACKS ? STATE_STACKS : 0) | (wants & WANT_FORCED_GC ? STATE_COLLECT : 0) |
           (wants & WANT_HEAP_WALK ? STATE_WALK : 0) | (wants & WANT_NATIVE ? STATE_NATIVE : 0) |
           (wants & WANT_RANDOM_WITH_OTHERS ? STATE_FOLLOW_RANDOM : 0) |
           (wants & WANT_RANDOM_ON_CYCLES ? STATE_BREAK_CYCLES : 0) |
           (tracees->kernel->evidence_kinds ? STATE_BOUNDARIES : 0);
}

/* Returns 1 if the library is not in the process. */
static int connect_tracee(struct tracees *tracees, struct tracee *tracee, struct error *error)
{
    struct link_options options = {
        .kernel = tracees->kernel,
        .sink = &tracees->options->sink,
        .readers = &tracees->readers,
        .samplers = &tracees->samplers,
        .slot = tracee->slot,
        .flags = state_flags(tracees),
        .is_silent = tracees->options->wants & WANT_NO_EVENTS,
    };
    SCOPED_PROC struct proc proc;
    struct control_socket control_socket;
    int result = proc_open(&proc, tracee->pid, error);

    if (result)
        return result;
    if (!control_socket_find(&control_socket, &proc))
        return 1;
    result = inspect_running(&proc, error);
    if (result)
        return result;
    tracee->stage = TRACEE_LINKED;
    result = link_open(&tracee->link, &proc, &control_socket, &options, error);
    if (result)
        return result;
    watch(tracees, tracee, EPOLL_CTL_ADD, tracee->link.fd);
    steer(tracees, tracee);
    return 0;
}

static void start_loading(struct tracees *tracees, struct tracee *tracee)
{
    struct error error;
    int result = load_start(&tracee->job, tracee->pid, tracees->options->library, &error);

    if (result) {
        give_up(tracees, tracee, result, &error);
        return;
    }
    tracee->stage = TRACEE_LOADING;
    watch(tracees, tracee, EPOLL_CTL_ADD, tracee->job.fd);
}

static unsigned count_starting(const struct tracees *tracees, uint64_t now_ns)
{
    const struct tracee *tracee;
    unsigned count = 0;

    DL_FOREACH (tracees->list, tracee)
        count += tracee->stage == TRACEE_LINKED && !tracee->link.confirmed &&
                 now_ns < tracee->link.opened_ns + STARTING_NS;
    return count;
}

/* One that has the library needs no load. Returns false if it has to wait for a later turn. */
static bool look_for_library(struct tracees *tracees, struct tracee *tracee)
{
    uint64_t now_ns = monotonic_ns();
    struct error error;
    int result;

    if (!tracees->joining_since_ns) {
        tracees->joining_since_ns = now_ns;
        tracees->starting = count_starting(tracees, now_ns);
    }
    tracees->is_out_of_time = now_ns > tracees->joining_since_ns + JOINING_NS;
    if (tracees->is_out_of_time || (tracees->count > FEW_TRACEES && tracees->starting >= MAX_STARTING)) {
        tracees->has_backlog = true;
        return false;
    }
    result = connect_tracee(tracees, tracee, &error);
    tracee->lacks_library = result > 0;
    tracees->starting += !result;
    if (result < 0)
        give_up(tracees, tracee, result, &error);
    return true;
}

static void start_queued_loads(struct tracees *tracees)
{
    uint64_t now_ns = monotonic_ns();
    unsigned loads = 0;
    unsigned busy = 0;
    struct tracee *tracee;
    struct tracee *next;

    /* They start in the order of the list, so those under way come before those that are queued. */
    DL_FOREACH_SAFE (tracees->list, tracee, next) {
        bool starts = tracee->stage == TRACEE_QUEUED && tracee->lacks_library && busy < MAX_BUSY_LOADS &&
                      loads < MAX_LOADS;

        loads += starts || tracee->stage == TRACEE_LOADING;
        busy += starts || (tracee->stage == TRACEE_LOADING && now_ns < tracee->job.started_ns + BUSY_NS);
        if (starts)
            start_loading(tracees, tracee);
    }
}

static void finish_loading(struct tracees *tracees, struct tracee *tracee)
{
    struct error error;
    int result;

    stop_loading(tracees, tracee);
    result = load_finish(&tracee->job, &error);
    reap_later(tracees, &tracee->job);
    if (!result)
        result = connect_tracee(tracees, tracee, &error);
    if (result > 0)
        result = exited_too_soon(tracee->pid, &error);
    if (result)
        give_up(tracees, tracee, result, &error);
}

void tracees_add(struct tracees *tracees, pid_t pid, bool asked_for)
{
    struct tracee *tracee;
    struct error error;

    if (tracees_find(tracees, pid))
        return;
    tracee = new_tracee(tracees, pid, asked_for);
    if (!tracee) {
        error_format(&error,
                     "process %d is left out: one trace takes %d processes at most, memory permitting", pid,
                     MAX_TARGETS);
        (asked_for ? complain : tracees_refuse)(tracees, pid, -ENOSPC, &error);
        return;
    }
    if (look_for_library(tracees, tracee))
        start_queued_loads(tracees);
}

void tracees_begin_turn(struct tracees *tracees)
{
    bool has_backlog = tracees->has_backlog;
    struct tracee *tracee;
    struct tracee *next;

    tracees->joining_since_ns = 0;
    tracees->has_backlog = tracees->is_out_of_time = false;
    if (!has_backlog)
        return;
    DL_FOREACH_SAFE (tracees->list, tracee, next)
        if (tracee->stage == TRACEE_QUEUED && !tracee->lacks_library && !look_for_library(tracees, tracee))
            break;
}

static void read_link(struct tracees *tracees, struct tracee *tracee)
{
    struct error error;
    int result = link_receive(&tracee->link, &error);

    if (tracee->link.confirmed)
        refusals_remove(&tracees->refusals, tracee->pid);
    if (!result && tracee->link.hung_up && !tracee->link.confirmed)
        result = exited_too_soon(tracee->pid, &error);
    if (result)
        give_up(tracees, tracee, result, &error);
    else if (tracee->link.hung_up)
        tracees_dismiss(tracees, tracee);
}

void tracees_serve(struct tracees *tracees, struct tracee *tracee)
{
    tracee->advance_ns = 0;
    if (tracee->stage == TRACEE_LOADING)
        finish_loading(tracees, tracee);
    else if (tracee->stage == TRACEE_LINKED)
        read_link(tracees, tracee);
    else if (tracee->stage == TRACEE_UNLINKED)
        tracees_dismiss(tracees, tracee);
}

static void tell_of_failed_sampling(struct tracees *tracees, struct tracee *tracee)
{
    int failure = tracee_sampler(tracee)->failure;
    struct error error;

    tracee->told_of_sampling = true;
    sampler_describe_failure(tracee_sampler(tracee), &error);
    complain(tracees, tracees->samplers.options.is_the_aim ? tracee->pid : 0, failure, &error);
    if (tracees->samplers.options.is_the_aim)
        tracees_dismiss(tracees, tracee);
}

static void check_link(struct tracees *tracees, struct tracee *tracee, uint64_t now_ns)
{
    const struct link *link = &tracee->link;
    struct error error;

    steer(tracees, tracee);
    kernel_check_pause(tracees->kernel, tracee->slot, gives_gc_events(link->sent));
    if (link->refusal && now_ns > link->refused_ns + EXIT_WAIT_NS)
        session_refused(tracee->pid, link->refusal, &error);
    else if (!link->confirmed && link->greeted && now_ns > link->opened_ns + SESSION_WAIT_NS)
        error_format(&error,
                     "the runtime in process %d has not started an event session in a minute: it hangs, or "
                     "is in one GC after another; try again when it runs",
                     tracee->pid);
    else if (!link->greeted && now_ns > link->opened_ns + ANSWER_WAIT_NS)
        error_format(&error, "process %d does not answer: it is frozen; try again when it runs", tracee->pid);
    else
        return;
    give_up(tracees, tracee, -EIO, &error);
}

static void try_again(void *tracees, pid_t pid)
{
    tracees_add(tracees, pid, false);
}

/* Lets go of what processes that have gone or fallen quiet have left. */
static void sweep(struct tracees *tracees)
{
    tracees->swept_ns = monotonic_ns();
    reap(tracees);
    refusals_review(&tracees->refusals, try_again, tracees);
    code_readers_sweep(&tracees->readers);
    attachments_sweep(&tracees->kernel->attachments);
    file_reader_rest();
}

void tracees_do_timed_work(struct tracees *tracees)
{
    uint64_t now_ns = monotonic_ns();
    bool has_state = state_read(&tracees->kernel->maps, &tracees->state);
    struct tracee *tracee;
    struct tracee *next;

    DL_FOREACH_SAFE (tracees->list, tracee, next) {
        if (now_ns < tracee->check_ns)
            continue;
        tracee->check_ns = tracees_next_look_ns(tracees, tracee, now_ns);
        if (tracee_sampler(tracee)->failure && !tracee->told_of_sampling)
            tell_of_failed_sampling(tracees, tracee);
        else if (tracee->stage == TRACEE_LOADING && now_ns > tracee->job.deadline_ns)
            finish_loading(tracees, tracee);
        else if (tracee->stage == TRACEE_LINKED && has_state)
            check_link(tracees, tracee, now_ns);
    }
    start_queued_loads(tracees);
    if (now_ns > tracees->swept_ns + SWEEP_INTERVAL_NS)
        sweep(tracees);
}

void tracees_free(struct tracees *tracees)
{
    reap(tracees);
    free(tracees->unreaped.items);
    refusals_free(&tracees->refusals);
    file_reader_close();
}
