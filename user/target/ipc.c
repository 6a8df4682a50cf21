#include "target/ipc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/event.h"
#include "clr/ipc_message.h"

#define ATTACH_TIMEOUT_MS 5000
#define FORMAT_NETTRACE 1

int temp_folder_open(struct temp_folder *folder, const struct proc *proc, struct error *error)
{
    folder->dir = -1;
    folder->path = proc_getenv(proc, "TMPDIR");
    if (!folder->path || !*folder->path) {
        free(folder->path);
        folder->path = strdup("/tmp");
    }
    if (!folder->path)
        return fail(error, ENOMEM, "out of memory");
    folder->dir = proc_open_path(proc, folder->path, O_RDONLY | O_DIRECTORY);
    if (folder->dir < 0)
        return fail(
            error, -folder->dir,
            "cannot open the temp folder of process %d, where its diagnostics socket would be: %s; restart "
            "it with a TMPDIR that exists, or under `gctrace run --`",
            proc->pid, strerror(-folder->dir));
    return 0;
}

void temp_folder_close(struct temp_folder *folder)
{
    close_fd(&folder->dir);
    free(folder->path);
}

static void set_timeout(int fd, int option, uint64_t deadline_ns)
{
    int wait_ms = ms_until(deadline_ns) + 1;
    struct timeval timeout = {.tv_sec = wait_ms / 1000, .tv_usec = wait_ms % 1000 * 1000L};

    setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof(timeout));
}

/* Connects only to a socket of the target's user, and keeps the connection only if the target listens on it.
 */
static int connect_to(const struct proc *proc, int dir, const char *name, uint64_t deadline_ns)
{
    SCOPED_FD int node = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    SCOPED_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer;
    socklen_t peer_size = sizeof(peer);
    struct stat file;

    if (node < 0 || fd < 0 || fstat(node, &file) || !S_ISSOCK(file.st_mode) || file.st_uid != proc->uid)
        return -1;
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path_of_fd(node).text);
    set_timeout(fd, SO_SNDTIMEO, deadline_ns);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) || peer.pid != proc->pid)
        return -1;
    return take_fd(&fd);
}

static int connect_to_runtime(const struct proc *proc, int dir, uint64_t deadline_ns)
{
    char name[96];
    size_t prefix_length = (size_t)snprintf(name, sizeof(name), "dotnet-diagnostic-%d-", proc->own_pid);
    SCOPED_DIR DIR *entries = NULL;
    int fd;

    snprintf(name + prefix_length, sizeof(name) - prefix_length, "%" PRIu64 "-socket", proc->start_ticks);
    fd = connect_to(proc, dir, name, deadline_ns);
    /* The key is the start time as the target sees it, which differs in another time namespace. */
    if (fd < 0)
        entries = opendir(path_of_fd(dir).text);
    for (struct dirent *entry;
         fd < 0 && entries && monotonic_ns() < deadline_ns && (entry = readdir(entries));)
        if (!strncmp(entry->d_name, name, prefix_length))
            fd = connect_to(proc, dir, entry->d_name, deadline_ns);
    return fd;
}

static void write_attach_request(struct buffer *request, const uint8_t class_id[16], const char *path)
{
    struct buffer wide_path = {0};
    struct ipc_header header = {IPC_MAGIC, 0, IPC_SET_PROFILER, IPC_ATTACH_PROFILER, 0};

    buffer_utf16(&wide_path, path);
    header.size = (uint16_t)(sizeof(header) + 4 + 16 + 4 + wide_path.size + 4);
    request->failed = wide_path.failed;
    buffer_add(request, &header, sizeof(header));
    buffer_u32(request, ATTACH_TIMEOUT_MS);
    buffer_add(request, class_id, 16);
    buffer_u32(request, (uint32_t)(wide_path.size / 2));
    buffer_add(request, wide_path.bytes, wide_path.size);
    buffer_u32(request, 0); /* no client data */
    buffer_free(&wide_path);
}

/* Returns the connection on which the request has gone, or -errno. */
static int send_request(const struct proc *proc, const struct temp_folder *folder, struct cursor request,
                        uint64_t deadline_ns, struct error *error)
{
    int fd = connect_to_runtime(proc, folder->dir, deadline_ns);

    if (fd < 0)
        return fail(
            error, EAGAIN,
            "process %d has no diagnostics socket in its temp folder: diagnostics are disabled in its "
            "runtimeconfig.json, the folder is read-only or its path too long, or a cleaner removed the "
            "socket; restart it with a folder that it can write, such as an emptyDir at /tmp, or under "
            "`gctrace run --`",
            proc->pid);
    set_timeout(fd, SO_RCVTIMEO, deadline_ns);
    /* If that fails, no reply comes. */
    send(fd, request.at, request.left, MSG_NOSIGNAL);
    return fd;
}

/* Stores the first `capacity` bytes of a reply, or all if the runtime hangs up. Returns their number, or
 * -errno. */
static int receive_reply(const struct proc *proc, int fd, uint8_t *reply, size_t capacity,
                         struct error *error)
{
    ssize_t size = recv(fd, reply, capacity, MSG_WAITALL);
    struct cursor received = cursor_over(reply, size < 0 ? 0 : (size_t)size);

    if (!ipc_read_reply(&received, &(bool){false}) || received.left < sizeof(uint32_t))
        return fail(
            error, ETIMEDOUT,
            "process %d does not answer on its diagnostics socket: it is frozen, exiting, or busy with "
            "another tool such as a dump; try again when it runs",
            proc->pid);
    return (int)size;
}

static int exchange(const struct proc *proc, const struct temp_folder *folder, struct cursor request,
                    uint64_t deadline_ns, uint8_t *reply, size_t capacity, struct error *error)
{
    SCOPED_FD int fd = send_request(proc, folder, request, deadline_ns, error);

    return fd < 0 ? fd : receive_reply(proc, fd, reply, capacity, error);
}

int ipc_attach_profiler(const struct proc *proc, const struct temp_folder *folder, const uint8_t class_id[16],
                        const char *path, uint64_t deadline_ns, uint32_t *hresult, struct error *error)
{
    __attribute__((cleanup(buffer_free))) struct buffer request = {0};
    uint8_t reply[sizeof(struct ipc_header) + sizeof(*hresult)];
    int size;

    write_attach_request(&request, class_id, path);
    if (request.failed)
        return fail(error, ENOMEM, "out of memory");
    size = exchange(proc, folder, cursor_over(request.bytes, request.size), deadline_ns, reply, sizeof(reply),
                    error);
    if (size < 0)
        return size;
    memcpy(hresult, reply + sizeof(struct ipc_header), sizeof(*hresult));
    return 0;
}

char *ipc_read_runtime_version(struct cursor reply)
{
    struct cursor text = {0};
    bool succeeded;

    if (!ipc_read_reply(&reply, &succeeded) || !succeeded)
        return NULL;
    cursor_take(&reply, sizeof(uint64_t) + 16); /* pid and cookie */
    /* The command line, system, architecture and entry assembly come first. */
    for (int i = 0; i < 5; i++)
        text = cursor_slice(&reply, (size_t)cursor_u32(&reply) * 2);
    return reply.failed ? NULL : text_from_utf16(cursor_utf16(&text));
}

int ipc_runtime_version(const struct proc *proc, const struct temp_folder *folder, uint64_t deadline_ns,
                        char **version, struct error *error)
{
    const struct ipc_header request = {IPC_MAGIC, sizeof(request), IPC_SET_PROCESS, IPC_PROCESS_INFO_2, 0};
    uint8_t reply[UINT16_MAX];
    int size = exchange(proc, folder, cursor_over(&request, sizeof(request)), deadline_ns, reply,
                        sizeof(reply), error);

    *version = size < 0 ? NULL : ipc_read_runtime_version(cursor_over(reply, (size_t)size));
    return size < 0 ? size : 0;
}

static void write_session_request(struct buffer *request,
                                  const struct provider_state providers[PROVIDER_COUNT], uint32_t buffer_mib)
{
    struct ipc_header header = {IPC_MAGIC, 0, IPC_SET_EVENT_PIPE, IPC_COLLECT_TRACING_2, 0};
    uint32_t count = 0;

    for (enum provider provider = 0; provider < PROVIDER_COUNT; provider++)
        count += providers[provider].enabled != 0;
    buffer_add(request, &header, sizeof(header));
    buffer_u32(request, buffer_mib);
    buffer_u32(request, FORMAT_NETTRACE);
    buffer_add(request, &(uint8_t){false}, 1); /* no rundown */
    buffer_u32(request, count);
    for (enum provider provider = 0; provider < PROVIDER_COUNT; provider++) {
        if (!providers[provider].enabled)
            continue;
        buffer_u64(request, providers[provider].keywords);
        buffer_u32(request, provider_level(&providers[provider]));
        buffer_u32(request, (uint32_t)strlen(provider_name(provider)) + 1);
        buffer_utf16(request, provider_name(provider));
        buffer_u32(request, 0); /* no arguments */
    }
    header.size = (uint16_t)request->size;
    if (!request->failed)
        memcpy(request->bytes, &header, sizeof(header));
}

int session_refused(pid_t pid, uint32_t hresult, struct error *error)
{
    return fail(error, EIO,
                "the runtime in process %d would not start an event session (error 0x%08X): it is shutting "
                "down, or has all the 64 that it allows, in which case end some other tools' sessions",
                pid, hresult);
}

int ipc_start_session(const struct proc *proc, const struct temp_folder *folder,
                      const struct provider_state providers[PROVIDER_COUNT], uint32_t buffer_mib,
                      uint64_t deadline_ns, uint64_t *id, struct error *error)
{
    __attribute__((cleanup(buffer_free))) struct buffer request = {0};
    uint8_t reply[sizeof(struct ipc_header) + sizeof(*id)];
    struct cursor received;
    SCOPED_FD int fd = -1;
    bool succeeded;
    int size;

    write_session_request(&request, providers, buffer_mib);
    if (request.failed)
        return fail(error, ENOMEM, "out of memory");
    fd = send_request(proc, folder, cursor_over(request.bytes, request.size), deadline_ns, error);
    size = fd < 0 ? fd : receive_reply(proc, fd, reply, sizeof(reply), error);
    if (size < 0)
        return size;
    received = cursor_over(reply, (size_t)size);
    ipc_read_reply(&received, &succeeded);
    if (!succeeded)
        return session_refused(proc->pid, cursor_u32(&received), error);
    *id = cursor_u64(&received);
    return take_fd(&fd);
}

int ipc_stop_session(const struct proc *proc, const struct temp_folder *folder, uint64_t id,
                     uint64_t deadline_ns)
{
    const struct __attribute__((packed)) {
        struct ipc_header header;
        uint64_t id;
    } request = {{IPC_MAGIC, sizeof(struct ipc_header) + sizeof(id), IPC_SET_EVENT_PIPE, IPC_STOP_TRACING, 0},
                 id};

    return send_request(proc, folder, cursor_over(&request, sizeof(request)), deadline_ns,
                        &(struct error){0});
}

void keep_version(char version[32], const char *text)
{
    snprintf(version, 32, "%.*s", (int)strspn(text, "0123456789."), text);
}
