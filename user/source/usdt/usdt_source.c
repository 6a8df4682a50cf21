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
#define HURRIED_TICK_NS (5 * NS_PER_MS)
#define FINISH_WAIT_NS (500 * NS_PER_MS)
/* A ring that is filled as fast as it is read is left after this much, for everything else that is due. */
#define BYTES_PER_TURN ((size_t)1024 * 1024)
#define READY_PER_TURN 64

struct ring_reader {
    struct usdt_source *usdt;
    enum ring_id ring;
    struct ring_buffer *buffer;
    size_t allowance; /* bytes left of this turn */
};

struct usdt_source {
    struct source source;
    struct source_options options;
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

static void keep_failure(struct usdt_source *usdt, int result)
{
    if (!usdt->failure)
        usdt->failure = result;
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
static bool take_if_selected(struct usdt_source *usdt, pid_t pid)
{
    SCOPED_PROC struct proc proc;
    struct error error;
    int result = proc_open(&proc, pid, &error);

    if (result == -ESRCH)
        usdt->tracees.refusals.missed += !usdt->options.selection.selectors.count;
    else if (result)
        tracees_refuse(&usdt->tracees, pid, result, &error);
    if (result)
        return true;
    if (!selection_takes(&usdt->options.selection, &proc))
        return false;
    if (selection_check_consent(&proc, &error) && !tracees_find(&usdt->tracees, pid)) {
        tracees_refuse(&usdt->tracees, pid, -ECANCELED, &error);
        return false;
    }
    tracees_add(&usdt->tracees, pid, false);
    return true;
}

static void take_notice(struct usdt_source *usdt, const struct ring_header *notice)
{
    pid_t pid = (pid_t)notice->pid;
    bool launched = notice->kind == RING_ANNOUNCED && notice->token == usdt->source.token;
    bool taken = false;

    if (!usdt->finishing && usdt->options.follow == FOLLOW_SELECTED) {
        taken = take_if_selected(usdt, pid);
    } else if (!usdt->finishing && (launched || proc_descends_from(pid, getpid()))) {
        tracees_add(&usdt->tracees, pid, false);
        taken = true;
    }
    if (!taken && notice->kind == RING_ANNOUNCED)
        decline(pid);
}

static int take_record(void *context, void *data, size_t size)
{
    struct ring_reader *reader = context;
    struct usdt_source *usdt = reader->usdt;
    const struct ring_header *header = data;
    struct tracee *tracee = usdt->tracees.by_slot[header->slot % MAX_TARGETS];

    if (tracee)
        tracee->advance_ns = 0;
    if (header->kind == RING_ANNOUNCED || header->kind == RING_STARTED)
        take_notice(usdt, header);
    else if (tracee && tracee->pid == (pid_t)header->pid && tracee->stage >= TRACEE_LINKED && !usdt->failure)
        usdt->failure = link_take_record(&tracee->link, reader->ring, header,
                                         cursor_over(header + 1, size - sizeof(*header)));
    reader->allowance = saturating_sub(reader->allowance, size);
    return reader->allowance ? 0 : -EAGAIN;
}

/* Returns whether more is waiting. */
static bool drain_rings(struct usdt_source *usdt)
{
    bool more = false;

    for (int ring = 0; ring < RING_COUNT; ring++) {
        usdt->readers[ring].allowance = BYTES_PER_TURN;
        more |= ring_buffer__consume(usdt->readers[ring].buffer) == -EAGAIN;
    }
    return more;
}

/* Ends a tracee that BPF has let go of, once all its batches are out of the rings. */
static void end_if_drained(struct usdt_source *usdt, struct tracee *tracee)
{
    struct link *link = &tracee->link;

    if (!link_has_all_batches(link) && !usdt->failure)
        return;
    if (!usdt->failure && (link->confirmed || link->described))
        keep_failure(usdt, link_finish(link));
    tracees_remove(&usdt->tracees, tracee);
}

static void add_found(void *usdt, pid_t pid)
{
    take_if_selected(usdt, pid);
}

static void make_up_for_lost_notices(struct usdt_source *usdt)
{
    uint64_t lost = kernel_lost_notices(&usdt->kernel);
    struct error error;

    if (lost == usdt->lost_notices || usdt->finishing)
        return;
    error_format(&error,
                 "the start of %llu processes went unnoticed because the ring was full: raise --ring-size",
                 (unsigned long long)(lost - usdt->lost_notices));
    usdt->options.complain(usdt->options.complain_context, 0, -ENOBUFS, &error);
    usdt->lost_notices = lost;
    usdt->searched = false;
}

static void set_timer(struct usdt_source *usdt, uint64_t first_ns)
{
    struct itimerspec timer = {.it_value.tv_nsec = (long)first_ns,
                               .it_interval.tv_nsec = (long)usdt->options.tick_ns};

    timerfd_settime(usdt->timer, 0, &timer, NULL);
}

static void advance(struct usdt_source *usdt, struct tracee *tracee, uint64_t now_ns)
{
    bool is_over = false;

    if (tracee->stage == TRACEE_LINKED && !usdt->failure)
        keep_failure(usdt, link_advance(&tracee->link));
    if (tracee->stage == TRACEE_UNLINKED && !usdt->failure)
        keep_failure(usdt, unlinked_advance(&tracee->unlinked));
    if (tracee->stage == TRACEE_LINKED)
        is_over = tracee->link.flushed && !tracee->link.pauses.awaiting_names;
    if (tracee->stage == TRACEE_UNLINKED)
        is_over = usdt->finishing || tracee->unlinked.is_refused || unlinked_is_cut_off(&tracee->unlinked);
    if (is_over && !sampler_is_busy(tracee_sampler(tracee)))
        tracees_dismiss(&usdt->tracees, tracee);
    tracee->advance_ns = tracees_next_look_ns(&usdt->tracees, tracee, now_ns);
    if (tracee->stage == TRACEE_LEAVING) {
        end_if_drained(usdt, tracee);
    } else if (tracee->stage == TRACEE_UNLINKED_LEAVING &&
               (usdt->failure || unlinked_drain(&tracee->unlinked))) {
        if (!tracee->unlinked.described && !usdt->finishing)
            tracees_refuse_unlinked(&usdt->tracees, tracee);
        keep_failure(usdt, usdt->failure ?: unlinked_finish(&tracee->unlinked));
        tracees_remove(&usdt->tracees, tracee);
    }
}

/* Returns the first failure of the sink. */
static int take_turn(struct usdt_source *usdt)
{
    struct epoll_event ready[READY_PER_TURN];
    int count = epoll_wait(usdt->tracees.epoll, ready, READY_PER_TURN, 0);
    struct tracee *tracee;
    struct tracee *next;
    struct samplers *samplers = &usdt->tracees.samplers;
    bool has_more;
    uint64_t now_ns;
    uint64_t ticks;

    for (int i = 0; i < count; i++)
        if (ready[i].data.ptr)
            tracees_serve(&usdt->tracees, ready[i].data.ptr);
    tracees_begin_turn(&usdt->tracees);
    if (read(usdt->timer, &ticks, sizeof(ticks)) > 0) {
        tracees_do_timed_work(&usdt->tracees);
        make_up_for_lost_notices(usdt);
    }
    if (usdt->pins_lock < 0 && *usdt->pins_error.text)
        usdt->options.complain(usdt->options.complain_context, 0, usdt->pins_lock, &usdt->pins_error);
    *usdt->pins_error.text = '\0';
    if (!usdt->searched && !usdt->finishing && usdt->options.follow == FOLLOW_SELECTED)
        proc_each_runtime(add_found, usdt);
    usdt->searched = true;
    has_more = drain_rings(usdt) || usdt->tracees.is_out_of_time;
    samplers->started = 0;
    samplers->is_hurried = false;
    now_ns = monotonic_ns();
    DL_FOREACH_SAFE (usdt->tracees.list, tracee, next)
        if (now_ns >= tracee->advance_ns || usdt->finishing)
            advance(usdt, tracee, now_ns);
    if (has_more || samplers->is_hurried)
        set_timer(usdt, has_more ? 1 : HURRIED_TICK_NS);
    return usdt->failure;
}

static int open_descriptors(struct usdt_source *usdt, struct error *error)
{
    struct epoll_event readable = {.events = EPOLLIN};
    int epoll = usdt->tracees.epoll = epoll_create1(EPOLL_CLOEXEC);

    usdt->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (epoll < 0 || usdt->timer < 0 || epoll_ctl(epoll, EPOLL_CTL_ADD, usdt->timer, &readable))
        return fail(error, errno, "cannot set up the trace's timer: %m");
    set_timer(usdt, 1);
    for (int ring = 0; ring < RING_COUNT; ring++) {
        struct ring_reader *reader = &usdt->readers[ring];
        int fd = usdt->kernel.ring_fds[ring];
        /* By edge: a ring that is never quite empty would otherwise keep the loader from sleeping. */
        struct epoll_event woken = {.events = EPOLLIN | EPOLLET};

        *reader = (struct ring_reader){usdt, ring, ring_buffer__new(fd, take_record, reader, NULL), 0};
        if (!reader->buffer || epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &woken))
            return fail(error, errno, "cannot map the ring buffers: %m; try a smaller --ring-size");
    }
    return 0;
}

static int open_kernel(struct usdt_source *usdt, struct error *error)
{
    const struct source_options *options = &usdt->options;
    struct kernel_options kernel = {.ring_bytes = options->ring_bytes,
                                    .follow = options->follow != FOLLOW_NONE,
                                    .evidence = options->causes,
                                    .native = options->wants & WANT_NATIVE,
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
    result = kernel_open(&usdt->kernel, &kernel, error);
    for (int provider = 0; provider < PROVIDER_COUNT && !result; provider++)
        result = state_write(&usdt->kernel.maps, 0, provider, &options->providers[provider], error);
    if (!result && kernel.follow)
        result = attachments_get(&usdt->kernel.attachments, library, &(struct attachment *){NULL}, error);
    return result;
}

static void dismiss_all(struct usdt_source *usdt)
{
    struct tracee *tracee;
    struct tracee *next;

    DL_FOREACH_SAFE (usdt->tracees.list, tracee, next)
        tracees_dismiss(&usdt->tracees, tracee);
}

static void close_source(struct source *source)
{
    struct usdt_source *usdt = (struct usdt_source *)source;

    dismiss_all(usdt);
    while (usdt->tracees.list)
        tracees_remove(&usdt->tracees, usdt->tracees.list);
    tracees_free(&usdt->tracees);
    if (usdt->pins_lock >= 0)
        pins_remove(usdt->kernel.maps.id, usdt->pins_lock);
    for (int ring = 0; ring < RING_COUNT; ring++)
        ring_buffer__free(usdt->readers[ring].buffer);
    close_fd(&usdt->timer);
    close_fd(&usdt->tracees.epoll);
    kernel_close(&usdt->kernel);
    free(usdt);
}

static int open_source(struct source **opened, const struct source_options *options, struct error *error)
{
    QUIET_LIBBPF;
    struct usdt_source *usdt = calloc(1, sizeof(*usdt));
    int result;

    if (!usdt)
        return fail(error, ENOMEM, "out of memory");
    usdt->options = *options;
    usdt->options.tick_ns = options->tick_ns ?: DEFAULT_TICK_NS;
    usdt->timer = usdt->pins_lock = usdt->tracees.epoll = -1;
    usdt->tracees.options = &usdt->options;
    usdt->tracees.kernel = &usdt->kernel;
    usdt->tracees.samplers.options = options->memory;
    result = open_kernel(usdt, error);
    if (!result)
        result = open_descriptors(usdt, error);
    if (result) {
        close_source(&usdt->source);
        return result;
    }
    usdt->pins_lock = pins_create(&usdt->kernel.maps, &usdt->pins_error);
    tracees_do_timed_work(&usdt->tracees);
    usdt->source = (struct source){&usdt_source_type, usdt->kernel.maps.owner.token};
    *opened = &usdt->source;
    return 0;
}

static int descriptor(const struct source *source)
{
    return ((const struct usdt_source *)source)->tracees.epoll;
}

static int drain(struct source *source, struct error *error)
{
    return source_stopped(take_turn((struct usdt_source *)source), error);
}

static void add_process(struct source *source, pid_t pid)
{
    tracees_add(&((struct usdt_source *)source)->tracees, pid, true);
}

static int set_provider(struct source *source, pid_t pid, enum provider provider,
                        const struct provider_state *state, struct error *error)
{
    struct usdt_source *usdt = (struct usdt_source *)source;

    if (pid && !tracees_find(&usdt->tracees, pid))
        return fail(error, ESRCH, "process %d is no target of this trace", pid);
    return state_write(&usdt->kernel.maps, (uint32_t)pid, provider, state, error);
}

static struct source_counts count_processes(const struct source *source)
{
    const struct usdt_source *usdt = (const struct usdt_source *)source;
    const struct refusals *refusals = &usdt->tracees.refusals;
    struct source_counts counts = {.targets = usdt->tracees.count,
                                   .opted_out = refusals_opted_out(refusals),
                                   .missed = refusals->missed + usdt->lost_notices};
    struct tracee *tracee;

    counts.refused = map_count(&refusals->by_pid) - counts.opted_out;
    DL_FOREACH (usdt->tracees.list, tracee) {
        bool is_traced = tracee->link.confirmed || tracee->unlinked.described;

        counts.traced += is_traced;
        counts.starting += !is_traced && !map_find(&refusals->by_pid, tracee->pid);
    }
    return counts;
}

static void run_until_empty(struct usdt_source *usdt, uint64_t deadline_ns)
{
    while (!take_turn(usdt) && usdt->tracees.count && monotonic_ns() < deadline_ns)
        poll(&(struct pollfd){.fd = usdt->tracees.epoll, .events = POLLIN}, 1, ms_until(deadline_ns));
}

static int finish(struct source *source, struct error *error)
{
    struct usdt_source *usdt = (struct usdt_source *)source;
    struct tracee *tracee;
    struct tracee *next;

    usdt->finishing = true;
    refusals_free(&usdt->tracees.refusals);
    DL_FOREACH_SAFE (usdt->tracees.list, tracee, next) {
        if (tracee->stage == TRACEE_LINKED)
            link_request_flush(&tracee->link);
        else if (tracee->stage == TRACEE_UNLINKED)
            sampler_request_last(&tracee->unlinked.sampler);
        else
            tracees_dismiss(&usdt->tracees, tracee);
    }
    run_until_empty(usdt, monotonic_ns() + FINISH_WAIT_NS);
    dismiss_all(usdt);
    run_until_empty(usdt, UINT64_MAX);
    return source_stopped(usdt->failure, error);
}

const struct source_type usdt_source_type = {
    .open = open_source,
    .descriptor = descriptor,
    .drain = drain,
    .close = close_source,
    .set_provider = set_provider,
    .add_process = add_process,
    .count = count_processes,
    .finish = finish,
};
