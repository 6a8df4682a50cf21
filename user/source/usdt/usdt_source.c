#include "source/usdt/usdt_source.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <utlist.h>

#include "base/scope.h"
#include "source/bpf/libbpf_messages.h"
#include "source/usdt/tracees.h"

#define DEFAULT_TICK_NS (25 * NS_PER_MS)
#define FINISH_WAIT_NS (500 * NS_PER_MS)
/* A ring that is filled as fast as it is read is left after this much, for everything else that is due. */
#define BYTES_PER_TURN ((size_t)1024 * 1024)
#define READY_PER_TURN 64

struct ring_reader {
    struct session *session;
    enum ring_id ring;
    struct ring_buffer *buffer;
    size_t allowance; /* bytes left of this turn */
};

struct session {
    struct session_options options;
    struct kernel kernel;
    struct tracees tracees;
    struct ring_reader readers[RING_COUNT];
    int timer;
    int pins_lock; /* or a negative errno */
    struct error pins_error;
    uint64_t lost_notices;
    bool searched; /* for the processes that were there before */
    bool finishing;
    int failure;
};

static void keep_failure(struct session *session, int result)
{
    if (!session->failure)
        session->failure = result;
}

/* Tells a process that waits for its state that none will come from this trace. */
static void decline(pid_t pid)
{
    SCOPED_PROC struct proc proc;
    struct error ignored;
    struct control_socket control_socket;

    if (!proc_open(&proc, pid, &ignored) && control_socket_find(&control_socket, &proc))
        close_fd(&(int){control_socket_connect(&control_socket, &proc, 0, &ignored)});
}

/* Returns whether the process will hear from this trace, or has gone. */
static bool take_if_selected(struct session *session, pid_t pid)
{
    SCOPED_PROC struct proc proc;
    struct error error;
    int result = proc_open(&proc, pid, &error);

    if (result == -ESRCH)
        session->tracees.refusals.missed += !session->options.selection.selectors.count;
    else if (result)
        tracees_refuse(&session->tracees, pid, result, &error);
    if (result)
        return true;
    if (!selection_takes(&session->options.selection, &proc))
        return false;
    if (selection_check_consent(&proc, &error) && !session_has(session, pid)) {
        tracees_refuse(&session->tracees, pid, -ECANCELED, &error);
        return false;
    }
    tracees_add(&session->tracees, pid, false);
    return true;
}

static void take_notice(struct session *session, const struct ring_header *notice)
{
    pid_t pid = (pid_t)notice->pid;
    bool launched = notice->kind == RING_ANNOUNCED && notice->token == session_token(session);
    bool taken = false;

    if (!session->finishing && session->options.follow == FOLLOW_SELECTED) {
        taken = take_if_selected(session, pid);
    } else if (!session->finishing && (launched || proc_descends_from(pid, getpid()))) {
        tracees_add(&session->tracees, pid, false);
        taken = true;
    }
    if (!taken && notice->kind == RING_ANNOUNCED)
        decline(pid);
}

static int take_record(void *context, void *data, size_t size)
{
    struct ring_reader *reader = context;
    struct session *session = reader->session;
    const struct ring_header *header = data;
    struct tracee *tracee = session->tracees.by_slot[header->slot % MAX_TARGETS];

    if (header->kind == RING_ANNOUNCED || header->kind == RING_STARTED)
        take_notice(session, header);
    else if (tracee && tracee->pid == (pid_t)header->pid && tracee->stage >= TRACEE_LINKED &&
             !session->failure)
        session->failure = link_take_record(&tracee->link, reader->ring, header,
                                            cursor_over(header + 1, size - sizeof(*header)));
    reader->allowance = saturating_sub(reader->allowance, size);
    return reader->allowance ? 0 : -EAGAIN;
}

/* Returns whether more is waiting. */
static bool drain(struct session *session)
{
    bool more = false;

    for (int ring = 0; ring < RING_COUNT; ring++) {
        session->readers[ring].allowance = BYTES_PER_TURN;
        more |= ring_buffer__consume(session->readers[ring].buffer) == -EAGAIN;
    }
    return more;
}

/* Ends a tracee that BPF has let go of, once all its batches are out of the rings. */
static void end_if_drained(struct session *session, struct tracee *tracee)
{
    struct link *link = &tracee->link;

    if (!link_has_all_batches(link) && !session->failure)
        return;
    if (!session->failure && (link->confirmed || link->described))
        keep_failure(session, link_finish(link));
    tracees_remove(&session->tracees, tracee);
}

static void add_found(void *session, pid_t pid)
{
    take_if_selected(session, pid);
}

static void make_up_for_lost_notices(struct session *session)
{
    uint64_t lost = kernel_lost_notices(&session->kernel);
    struct error error;

    if (lost == session->lost_notices || session->finishing)
        return;
    error_format(&error,
                 "the start of %llu processes went unnoticed because the ring was full: raise --ring-size",
                 (unsigned long long)(lost - session->lost_notices));
    session->options.complain(session->options.complain_context, 0, -ENOBUFS, &error);
    session->lost_notices = lost;
    session->searched = false;
}

static void set_timer(struct session *session, uint64_t first_ns)
{
    struct itimerspec timer = {.it_value.tv_nsec = (long)first_ns,
                               .it_interval.tv_nsec = (long)session->options.tick_ns};

    timerfd_settime(session->timer, 0, &timer, NULL);
}

int session_process(struct session *session)
{
    struct epoll_event ready[READY_PER_TURN];
    int count = epoll_wait(session->tracees.epoll, ready, READY_PER_TURN, 0);
    struct tracee *tracee;
    struct tracee *next;
    uint64_t ticks;

    for (int i = 0; i < count; i++)
        if (ready[i].data.ptr)
            tracees_serve(&session->tracees, ready[i].data.ptr);
    if (read(session->timer, &ticks, sizeof(ticks)) > 0) {
        tracees_do_timed_work(&session->tracees);
        make_up_for_lost_notices(session);
    }
    if (session->pins_lock < 0 && *session->pins_error.text)
        session->options.complain(session->options.complain_context, 0, session->pins_lock,
                                  &session->pins_error);
    *session->pins_error.text = '\0';
    if (!session->searched && !session->finishing && session->options.follow == FOLLOW_SELECTED)
        proc_each_runtime(add_found, session);
    session->searched = true;
    if (drain(session))
        set_timer(session, 1);
    DL_FOREACH_SAFE (session->tracees.list, tracee, next) {
        if (tracee->stage == TRACEE_LINKED && !session->failure)
            keep_failure(session, link_advance(&tracee->link));
        if (tracee->stage == TRACEE_LINKED && tracee->link.flushed && !tracee->link.pauses.awaiting_names)
            tracees_dismiss(&session->tracees, tracee);
        if (tracee->stage == TRACEE_LEAVING)
            end_if_drained(session, tracee);
    }
    return session->failure;
}

static int open_descriptors(struct session *session, struct error *error)
{
    struct epoll_event readable = {.events = EPOLLIN};
    int epoll = session->tracees.epoll = epoll_create1(EPOLL_CLOEXEC);

    session->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (epoll < 0 || session->timer < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, session->timer, &readable))
        return fail(error, errno, "cannot set up the trace's timer: %m");
    set_timer(session, 1);
    for (int ring = 0; ring < RING_COUNT; ring++) {
        struct ring_reader *reader = &session->readers[ring];
        int fd = session->kernel.ring_fds[ring];
        /* By edge: a ring that is never quite empty would otherwise keep the loader from sleeping. */
        struct epoll_event woken = {.events = EPOLLIN | EPOLLET};

        *reader = (struct ring_reader){session, ring, ring_buffer__new(fd, take_record, reader, NULL), 0};
        if (!reader->buffer || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &woken))
            return fail(error, errno, "cannot map the ring buffers: %m; try a smaller --ring-size");
    }
    return 0;
}

static int open_kernel(struct session *session, struct error *error)
{
    const struct session_options *options = &session->options;
    struct kernel_options kernel = {.ring_bytes = options->ring_bytes,
                                    .follow = options->follow != FOLLOW_NONE,
                                    .evidence = options->causes,
                                    .late_stack_ns = options->late_stack_ns};
    SCOPED_FD int library = -1;
    struct stat file;
    int result = kernel_check_rights(error);

    if (result)
        return result;
    library = open(options->library, O_RDONLY | O_CLOEXEC);
    if (library < 0 || fstat(library, &file))
        return fail(error, errno, "cannot open %s: %m", options->library);
    kernel.trusted_uids[0] = file.st_uid;
    kernel.trusted_uids[1] = options->trusted_uid;
    result = kernel_open(&session->kernel, &kernel, error);
    for (int provider = 0; provider < PROVIDER_COUNT && !result; provider++)
        result = state_write(&session->kernel.maps, 0, provider, &options->providers[provider], error);
    if (!result && kernel.follow)
        result = attachments_get(&session->kernel.attachments, library, &(struct attachment *){NULL}, error);
    return result;
}

int session_open(struct session **opened, const struct session_options *options, struct error *error)
{
    QUIET_LIBBPF;
    struct session *session = calloc(1, sizeof(*session));
    int result;

    if (!session)
        return fail(error, ENOMEM, "out of memory");
    session->options = *options;
    session->options.tick_ns = options->tick_ns ?: DEFAULT_TICK_NS;
    session->timer = session->pins_lock = session->tracees.epoll = -1;
    session->tracees.options = &session->options;
    session->tracees.kernel = &session->kernel;
    result = open_kernel(session, error);
    if (!result)
        result = open_descriptors(session, error);
    if (result) {
        session_close(session);
        return result;
    }
    session->pins_lock = pins_create(&session->kernel.maps, &session->pins_error);
    tracees_do_timed_work(&session->tracees);
    *opened = session;
    return 0;
}

static void dismiss_all(struct session *session)
{
    struct tracee *tracee;
    struct tracee *next;

    DL_FOREACH_SAFE (session->tracees.list, tracee, next)
        tracees_dismiss(&session->tracees, tracee);
}

void session_close(struct session *session)
{
    dismiss_all(session);
    while (session->tracees.list)
        tracees_remove(&session->tracees, session->tracees.list);
    tracees_free(&session->tracees);
    if (session->pins_lock >= 0)
        pins_remove(session->kernel.maps.id, session->pins_lock);
    for (int ring = 0; ring < RING_COUNT; ring++)
        ring_buffer__free(session->readers[ring].buffer);
    close_fd(&session->timer);
    close_fd(&session->tracees.epoll);
    kernel_close(&session->kernel);
    free(session);
}

uint64_t session_token(const struct session *session)
{
    return session->kernel.maps.owner.token;
}

int session_fd(const struct session *session)
{
    return session->tracees.epoll;
}

void session_add(struct session *session, pid_t pid)
{
    tracees_add(&session->tracees, pid, true);
}

int session_set_provider(struct session *session, pid_t pid, enum provider provider,
                         const struct provider_state *state, struct error *error)
{
    return state_write(&session->kernel.maps, (uint32_t)pid, provider, state, error);
}

size_t session_targets(const struct session *session)
{
    return session->tracees.count;
}

bool session_has(const struct session *session, pid_t pid)
{
    return tracees_find(&session->tracees, pid) != NULL;
}

struct session_counts session_count(const struct session *session)
{
    const struct refusals *refusals = &session->tracees.refusals;
    struct session_counts counts = {.opted_out = refusals_opted_out(refusals),
                                    .missed = refusals->missed + session->lost_notices};
    struct tracee *tracee;

    counts.refused = map_count(&refusals->by_pid) - counts.opted_out;
    DL_FOREACH (session->tracees.list, tracee) {
        counts.traced += tracee->link.confirmed;
        counts.starting += !tracee->link.confirmed && !map_find(&refusals->by_pid, tracee->pid);
    }
    return counts;
}

static void run_until_empty(struct session *session, uint64_t deadline_ns)
{
    while (!session_process(session) && session->tracees.count && monotonic_ns() < deadline_ns)
        poll(&(struct pollfd){.fd = session_fd(session), .events = POLLIN}, 1, ms_until(deadline_ns));
}

int session_finish(struct session *session)
{
    struct tracee *tracee;
    struct tracee *next;

    session->finishing = true;
    refusals_free(&session->tracees.refusals);
    DL_FOREACH_SAFE (session->tracees.list, tracee, next) {
        if (tracee->stage == TRACEE_LINKED)
            link_request_flush(&tracee->link);
        else
            tracees_dismiss(&session->tracees, tracee);
    }
    run_until_empty(session, monotonic_ns() + FINISH_WAIT_NS);
    dismiss_all(session);
    run_until_empty(session, UINT64_MAX);
    return session->failure;
}
