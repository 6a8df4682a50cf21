#include "target/file_reader.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "target/proc.h"

#define PATIENCE_MS 1000
#define KILL_WAIT_MS 100
#define PACKET_BYTES ((size_t)64 * 1024)
#define MAX_STALLS 64

struct request {
    uint64_t offset;
    uint64_t size;
    const char *path; /* if not NULL, the handle is a root folder. The text follows the request. */
};

/* Each packet of an answer starts with this. */
struct reply {
    int64_t count; /* of the bytes that follow; in the last packet, 0 or -errno */
    int64_t file_size;
};

union rights {
    char space[CMSG_SPACE(sizeof(int))];
    struct cmsghdr header;
};

struct child {
    pid_t pid; /* 0 if there is none */
    int socket;
    int64_t source; /* that it was last asked about: a mount's id, or a process's negated */
};

/* A trace may move from thread to thread, and each thread may have its own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    bool direct;
    struct child ready;
    struct child stalled[MAX_STALLS];
    size_t stall_count;
} reader;

static int reopen(int handle)
{
    int fd = open(path_of_fd(handle).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    return fd < 0 ? -errno : fd;
}

/* Opening a device could have an effect, so it looks first. */
static int open_regular(int handle, int64_t *size)
{
    struct stat file;

    if (fstat(handle, &file))
        return -errno;
    *size = file.st_size;
    return S_ISREG(file.st_mode) ? reopen(handle) : -EINVAL;
}

static int open_in_root(int root, const char *path, int64_t *size)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    SCOPED_FD int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    return handle < 0 ? -errno : open_regular(handle, size);
}

static void answer(int socket, int handle, struct request request)
{
    struct {
        struct reply reply;
        char bytes[PACKET_BYTES];
    } packet;
    struct reply *reply = memset(&packet.reply, 0, sizeof(*reply));
    int fd = request.path ? open_in_root(handle, request.path, &reply->file_size)
                          : open_regular(handle, &reply->file_size);

    for (reply->count = fd < 0 ? fd : 0; fd >= 0 && request.size; reply->count = 0) {
        ssize_t count = pread(fd, packet.bytes, min_u64(request.size, PACKET_BYTES), (off_t)request.offset);

        reply->count = count < 0 ? -errno : count;
        if (count <= 0)
            break;
        if (send(socket, &packet, sizeof(*reply) + (size_t)count, MSG_NOSIGNAL) < 0)
            _exit(0);
        request.offset += (uint64_t)count;
        request.size -= (uint64_t)count;
    }
    /* Before the last packet, so that a close that hangs is put down to this file. */
    close_fd(&fd);
    close(handle);
    send(socket, reply, sizeof(*reply), MSG_NOSIGNAL);
}

static _Noreturn void serve(int socket)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "file-reader");
    dup2(socket, STDIN_FILENO);
    close_range(STDIN_FILENO + 1, ~0U, 0);
    for (;;) {
        struct request request;
        char path[PATH_MAX] = "";
        union rights rights = {0};
        struct msghdr message = {.msg_iov =
                                     (struct iovec[]){{&request, sizeof(request)}, {path, sizeof(path) - 1}},
                                 .msg_iovlen = 2,
                                 .msg_control = &rights,
                                 .msg_controllen = sizeof(rights)};
        int handle;

        if (recvmsg(STDIN_FILENO, &message, 0) <= 0 || !message.msg_controllen)
            _exit(0);
        memcpy(&handle, CMSG_DATA(&rights.header), sizeof(handle));
        request.path = request.path ? path : NULL;
        answer(STDIN_FILENO, handle, request);
    }
}

static int start_child(struct child *child)
{
    int pair[2];
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
        return -errno;
    pid = fork();
    if (!pid)
        serve(pair[1]);
    close_fd(&pair[1]);
    if (pid < 0) {
        close_fd(&pair[0]);
        return -errno;
    }
    *child = (struct child){pid, pair[0], 0};
    return 0;
}

static bool comes_within(int socket, short events, int wait_ms)
{
    uint64_t deadline_ns = monotonic_ns() + (uint64_t)wait_ms * NS_PER_MS;
    int count;

    do
        count = poll(&(struct pollfd){.fd = socket, .events = events}, 1, ms_until(deadline_ns));
    while (count < 0 && errno == EINTR);
    return count > 0;
}

/* Its end of the socket closes as it dies. One that cannot die yet is not waited for. */
static void end_child(struct child *child, int wait_ms)
{
    if (!child->pid)
        return;
    if (!comes_within(child->socket, 0, 0))
        kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, comes_within(child->socket, 0, wait_ms) ? 0 : WNOHANG);
    close_fd(&child->socket);
    child->pid = 0;
}

static void end_stall(size_t index)
{
    end_child(&reader.stalled[index], KILL_WAIT_MS);
    reader.stalled[index] = reader.stalled[--reader.stall_count];
}

static void end_answered_stalls(void)
{
    for (size_t i = reader.stall_count; i--;)
        if (comes_within(reader.stalled[i].socket, POLLIN, 0))
            end_stall(i);
}

static int set_aside_as_stalled(void)
{
    if (reader.stall_count == MAX_STALLS)
        end_stall(0);
    reader.stalled[reader.stall_count++] = reader.ready;
    reader.ready.pid = 0;
    return -ETIMEDOUT;
}

static int send_request(int handle, int64_t source, struct request request)
{
    union rights rights = {.header = {CMSG_LEN(sizeof(handle)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec parts[] = {{&request, sizeof(request)}, {(char *)request.path, strlen(request.path ?: "")}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = ARRAY_SIZE(parts),
                             .msg_control = &rights,
                             .msg_controllen = sizeof(rights)};
    int result;

    end_answered_stalls();
    for (size_t i = 0; i < reader.stall_count; i++)
        if (reader.stalled[i].source == source)
            return -ETIMEDOUT;
    if (reader.ready.pid && comes_within(reader.ready.socket, POLLIN, 0))
        end_child(&reader.ready, KILL_WAIT_MS);
    result = reader.ready.pid ? 0 : start_child(&reader.ready);
    if (result)
        return result;
    reader.ready.source = source;
    memcpy(CMSG_DATA(&rights.header), &handle, sizeof(handle));
    return sendmsg(reader.ready.socket, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static ssize_t exchange(int handle, int64_t source, struct request request, void *bytes, int64_t *file_size)
{
    int result = send_request(handle, source, request);
    struct reply reply;
    size_t done = 0;

    if (result)
        return result;
    do {
        struct iovec parts[] = {{&reply, sizeof(reply)}, {(char *)bytes + done, request.size - done}};

        if (!comes_within(reader.ready.socket, POLLIN, PATIENCE_MS))
            return set_aside_as_stalled();
        if (readv(reader.ready.socket, parts, ARRAY_SIZE(parts)) < (ssize_t)sizeof(reply)) {
            end_child(&reader.ready, KILL_WAIT_MS);
            return -EIO;
        }
        done += reply.count > 0 ? (size_t)reply.count : 0;
    } while (reply.count > 0);
    *file_size = reply.file_size;
    return reply.count ?: (ssize_t)done;
}

static ssize_t ask_child(int handle, int64_t source, struct request request, void *bytes, int64_t *file_size)
{
    ssize_t result;

    pthread_mutex_lock(&lock);
    result = exchange(handle, source, request, bytes, file_size);
    pthread_mutex_unlock(&lock);
    return result;
}

/* Unlike statx, this asks nothing of the file system. */
static int64_t mount_of(int handle)
{
    SCOPED_FILE FILE *facts = NULL;
    char line[64];

    snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", handle);
    facts = proc_open_in(AT_FDCWD, line);
    while (facts && fgets(line, sizeof(line), facts))
        if (text_after(line, "mnt_id:"))
            return strtoll(text_after(line, "mnt_id:"), NULL, 10);
    return 0;
}

static bool is_open_for_reading(int fd)
{
    return !(fcntl(fd, F_GETFL) & O_PATH);
}

static ssize_t read_directly(int fd, void *bytes, size_t size, uint64_t offset)
{
    ssize_t count = pread(fd, bytes, size, (off_t)offset);

    return count < 0 ? -errno : count;
}

ssize_t file_reader_read(int handle, void *bytes, size_t size, uint64_t offset)
{
    if (is_open_for_reading(handle))
        return read_directly(handle, bytes, size, offset);
    return ask_child(handle, mount_of(handle), (struct request){offset, size, NULL}, bytes, &(int64_t){0});
}

int64_t file_reader_size(int handle)
{
    struct stat file;
    int64_t size = 0;
    ssize_t count;

    if (is_open_for_reading(handle))
        return fstat(handle, &file) ? -errno : file.st_size;
    count = ask_child(handle, mount_of(handle), (struct request){0, 1, NULL}, &(char){0}, &size);
    return count < 0 ? count : size;
}

/* A copy of `size` bytes, which may be -errno. */
static int copy_of(int handle, int64_t source, const char *path, int64_t size, uint64_t max_bytes)
{
    SCOPED_FD int copy = -1;
    ssize_t count;
    void *bytes;

    if (size < 0 || (uint64_t)size > max_bytes)
        return size < 0 ? (int)size : -EFBIG;
    copy = memfd_create("copy", MFD_CLOEXEC);
    if (copy < 0 || ftruncate(copy, size))
        return -errno;
    bytes = mmap(NULL, (size_t)size, PROT_WRITE, MAP_SHARED, copy, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    count = path ? ask_child(handle, source, (struct request){0, (uint64_t)size, path}, bytes, &(int64_t){0})
                 : file_reader_read(handle, bytes, (size_t)size, 0);
    munmap(bytes, (size_t)size);
    return count < 0 ? (int)count : take_fd(&copy);
}

int file_reader_copy(int handle, uint64_t max_bytes)
{
    return copy_of(handle, 0, NULL, file_reader_size(handle), max_bytes);
}

int file_reader_copy_path(int root, const char *path, int neighbour, uint64_t max_bytes)
{
    int64_t source = mount_of(neighbour);
    int64_t size = 0;
    ssize_t count = ask_child(root, source, (struct request){0, 0, path}, &(char){0}, &size);

    return copy_of(root, source, path, count < 0 ? count : size, max_bytes);
}

int file_reader_open(int handle)
{
    int64_t size = file_reader_size(handle);

    return size < 0 ? (int)size : reopen(handle);
}

ssize_t file_reader_read_memory(int handle, pid_t pid, void *bytes, size_t size, uint64_t offset)
{
    SCOPED_FD int fd = reader.direct ? reopen(handle) : -1;

    if (reader.direct)
        return fd < 0 ? fd : read_directly(fd, bytes, size, offset);
    return ask_child(handle, -pid, (struct request){offset, size, NULL}, bytes, &(int64_t){0});
}

void file_reader_use_no_child(void)
{
    memset(&reader, 0, sizeof(reader));
    reader.direct = true;
}

void file_reader_rest(void)
{
    pthread_mutex_lock(&lock);
    end_child(&reader.ready, PATIENCE_MS);
    end_answered_stalls();
    pthread_mutex_unlock(&lock);
}

void file_reader_close(void)
{
    file_reader_rest();
    pthread_mutex_lock(&lock);
    while (reader.stall_count)
        end_stall(0);
    pthread_mutex_unlock(&lock);
}
