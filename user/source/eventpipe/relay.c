#include "source/eventpipe/relay.h"
#include "base/util.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "target/child_job.h"
#include "target/headroom.h"
#include "target/inspect.h"
#include "target/ipc.h"

#define ANSWER_WAIT_NS (5 * NS_PER_S)
#define RETRY_MS 5
/* For a runtime to end a session that nobody reads any more. */
#define ORPHAN_WAIT_NS (5 * NS_PER_S)
#define MAX_WALK_BUFFER_BYTES (1024 * MIB)
#define PARENT STDIN_FILENO

/* The child's exit releases all of it. */
struct relay {
    struct proc proc;
    struct temp_folder folder;
    uint64_t session_id;
    int stream;
    uint8_t *backlog;
    size_t size;
    size_t sent;
};

static int await_runtime(const struct proc *proc, uint64_t deadline_ns, struct error *error)
{
    while (!proc_runtime_threads(proc).finalizer) {
        int result = inspect_runtime(proc, error);

        if (!proc_has_memory(proc))
            return exited_too_soon(proc->pid, error);
        if (result && proc_age_ns(proc) > SOCKET_DUE_NS)
            return result;
        if (monotonic_ns() > deadline_ns)
            return fail(error, EBUSY,
                        "the runtime in process %d has not finished starting: try again when it runs",
                        proc->pid);
        sleep_ms(RETRY_MS);
    }
    return inspect_running(proc, error);
}

static int ask_version(struct relay *relay, uint64_t deadline_ns, struct relay_verdict *verdict)
{
    SCOPED_MEMORY char *version = NULL;
    int result;

    while ((result = ipc_runtime_version(&relay->proc, &relay->folder, deadline_ns, &version,
                                         &verdict->error)) == -EAGAIN &&
           proc_age_ns(&relay->proc) < SOCKET_DUE_NS)
        sleep_ms(RETRY_MS);
    if (version)
        keep_version(verdict->runtime_version, version);
    /* That may know why there is no socket. */
    return result == -EAGAIN ? inspect_runtime(&relay->proc, &verdict->error) ?: result : result;
}

/* For what the library would do by other means. Random samples would silence the ticks of other tools. */
static void fit_keywords(struct provider_state *runtime, uint32_t wants)
{
    if (wants & WANT_RANDOM_WITH_OTHERS)
        runtime->keywords &= ~KEYWORD_ALLOCATION_SAMPLING;
    if (wants & WANT_HEAP_WALK)
        runtime->keywords |= KEYWORD_HEAP_COLLECT | KEYWORD_TYPE | KEYWORD_TYPE_NAMES;
}

/* A walk does not wait for its reader. The runtime takes only as much of the buffer as it needs. */
static uint32_t buffer_mib(const struct proc *proc, const struct source_options *options)
{
    struct headroom room = options->wants & WANT_HEAP_WALK ? headroom_of(proc) : (struct headroom){0};
    uint64_t bytes =
        max_u64(options->ring_bytes, room.known ? min_u64(room.bytes / 2, MAX_WALK_BUFFER_BYTES) : 0);

    return (uint32_t)max_u64(bytes / MIB, 1);
}

static int start_session(struct relay *relay, pid_t pid, const struct source_options *options,
                         struct relay_verdict *verdict)
{
    uint64_t deadline_ns = monotonic_ns() + ANSWER_WAIT_NS;
    struct error *error = &verdict->error;
    struct provider_state providers[PROVIDER_COUNT];
    int result = proc_open(&relay->proc, pid, error);

    result = result ?: await_runtime(&relay->proc, deadline_ns, error);
    result = result ?: temp_folder_open(&relay->folder, &relay->proc, error);
    result = result ?: ask_version(relay, deadline_ns, verdict);
    if (result)
        return result;
    memcpy(providers, options->providers, sizeof(providers));
    providers[PROVIDER_RUNDOWN].enabled = false;
    fit_keywords(&providers[PROVIDER_RUNTIME], options->wants);
    verdict->is_native_aot = inspect_is_native_aot(&relay->proc);
    if (verdict->is_native_aot && proc_runtime_threads(&relay->proc).server_gc &&
        provider_passes(&providers[PROVIDER_RUNTIME], KEYWORD_HEAP_DUMP, 0))
        return fail(error, ENOTSUP,
                    "process %d is a NativeAOT program with Server GC, which a walk of its heap crashes: "
                    "restart it with DOTNET_gcServer=0 to take a snapshot",
                    pid);
    verdict->asked_ns = monotonic_ns();
    relay->stream =
        ipc_start_session(&relay->proc, &relay->folder, providers, buffer_mib(&relay->proc, options),
                          deadline_ns, &relay->session_id, error);
    /* A runtime may answer before its events are on, but takes the next command only afterwards. */
    if (relay->stream >= 0)
        ask_version(relay, deadline_ns, verdict);
    return relay->stream < 0 ? relay->stream : 0;
}

/* A backlog that is full leaves no room to read into, which ends the stream as its own end does. */
static void receive(struct relay *relay)
{
    ssize_t count;

    if (relay->sent == relay->size || relay->size == MAX_BACKLOG_MIB * MIB) {
        memmove(relay->backlog, relay->backlog + relay->sent, relay->size - relay->sent);
        relay->size -= relay->sent;
        relay->sent = 0;
    }
    count = read(relay->stream, relay->backlog + relay->size, MAX_BACKLOG_MIB * MIB - relay->size);
    if (count > 0)
        relay->size += (size_t)count;
    else
        close_fd(&relay->stream);
}

static void pass_on(struct relay *relay)
{
    bool is_stopping = false;
    bool is_orphan = false;
    uint64_t deadline_ns = UINT64_MAX;

    while (relay->stream >= 0 || relay->sent < relay->size) {
        struct pollfd fds[] = {
            {relay->stream, POLLIN, 0},
            {is_orphan ? -1 : PARENT,
             (short)((is_stopping ? 0 : POLLIN) | (relay->sent < relay->size ? POLLOUT : 0)), 0}};
        ssize_t count;

        poll(fds, ARRAY_SIZE(fds), ms_until(deadline_ns));
        if (monotonic_ns() > deadline_ns)
            return;
        is_orphan |= (fds[1].revents & (POLLHUP | POLLERR)) != 0;
        if (is_orphan)
            deadline_ns = min_u64(deadline_ns, monotonic_ns() + ORPHAN_WAIT_NS);
        if (!is_stopping && relay->stream >= 0 && (is_orphan || fds[1].revents & POLLIN))
            ipc_stop_session(&relay->proc, &relay->folder, relay->session_id, monotonic_ns() + NS_PER_S);
        is_stopping |= is_orphan || fds[1].revents & POLLIN;
        if (fds[0].revents)
            receive(relay);
        count = send(PARENT, relay->backlog + relay->sent, relay->size - relay->sent, MSG_NOSIGNAL);
        relay->sent = is_orphan ? relay->size : relay->sent + (count > 0 ? (size_t)count : 0);
    }
}

static _Noreturn void run_relay(int parent, pid_t target, const struct source_options *options)
{
    struct relay relay = {.backlog = malloc(MAX_BACKLOG_MIB * MIB)};
    struct relay_verdict verdict = {0};

    /* Neither Ctrl-Z nor a signal to gctrace's group is to stop it. */
    setsid();
    child_isolate(parent);
    verdict.result = relay.backlog ? start_session(&relay, target, options, &verdict)
                                   : fail(&verdict.error, ENOMEM, "out of memory");
    send(PARENT, &verdict, sizeof(verdict), MSG_NOSIGNAL);
    if (!verdict.result)
        pass_on(&relay);
    _exit(0);
}

int relay_start(pid_t target, const struct source_options *options, pid_t *child)
{
    int ends[2];
    int result;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
        return -errno;
    *child = fork();
    if (!*child)
        run_relay(ends[1], target, options);
    result = *child < 0 ? -errno : take_fd(&ends[0]);
    close_fd(&ends[0]);
    close_fd(&ends[1]);
    return result;
}
