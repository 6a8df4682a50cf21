#include "source/usdt/control_socket.h"

#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "gctrace/control.h"

struct search {
    struct control_socket *control_socket;
    unsigned long address;
};

static bool read_marker(void *context, const struct mapping *mapping)
{
    struct search *search = context;

    /* NOLINTNEXTLINE(cert-err34-c): a number out of range leads to no socket */
    return sscanf(mapping->path, "/memfd:" MARKER_FORMAT, &search->control_socket->version,
                  &search->control_socket->fd, &search->address) == 3;
}

static bool find_library(void *context, const struct mapping *mapping)
{
    struct search *search = context;

    if (search->address < mapping->start || search->address >= mapping->end)
        return false;
    search->control_socket->library_start = mapping->start;
    search->control_socket->library_end = mapping->end;
    return true;
}

bool control_socket_find(struct control_socket *control_socket, const struct proc *proc)
{
    struct search search = {.control_socket = control_socket};

    *control_socket = (struct control_socket){.fd = -1};
    proc_each_mapping(proc, read_marker, &search);
    if (search.address)
        proc_each_mapping(proc, find_library, &search);
    return control_socket->library_end != 0;
}

int control_socket_check_version(const struct control_socket *control_socket, const struct proc *proc,
                                 struct error *error)
{
    if (control_socket->version == CONTROL_VERSION)
        return 0;
    return fail(
        error, ENOTSUP,
        "process %d holds the probe library of %s gctrace, which stays until the process ends: restart "
        "the process, or trace it with that gctrace",
        proc->pid, control_socket->version < CONTROL_VERSION ? "an older" : "a newer");
}

/* The marker could name any descriptor, such as a connection to a daemon that trusts what root sends. */
static bool leads_to(int fd, pid_t pid)
{
    struct ucred peer;
    socklen_t peer_size = sizeof(peer);
    int type;
    socklen_t type_size = sizeof(type);

    return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &type_size) && type == SOCK_SEQPACKET &&
           !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) && peer.pid == pid;
}

static bool send_request(int control_socket, int channel, uint64_t token)
{
    struct control_message request = {
        .type = CONTROL_CONNECT, .version = CONTROL_VERSION, .request = {token}};
    struct iovec data = {.iov_base = &request, .iov_len = sizeof(request)};
    union {
        char space[CMSG_SPACE(sizeof(channel))];
        struct cmsghdr header;
    } rights = {0};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof(rights)};

    rights.header.cmsg_len = CMSG_LEN(sizeof(channel));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), &channel, sizeof(channel));
    return sendmsg(control_socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

int control_socket_connect(const struct control_socket *control_socket, const struct proc *proc,
                           uint64_t token, struct error *error)
{
    SCOPED_FD int process = pidfd_open(proc->pid, 0);
    SCOPED_FD int copy = process < 0 ? -1 : pidfd_getfd(process, control_socket->fd, 0);
    SCOPED_FD int ours = -1;
    SCOPED_FD int theirs = -1;
    int pair[2];

    if (copy < 0 && errno == ESRCH)
        return fail(error, ESRCH, "process %d has exited", proc->pid);
    if (copy < 0 && errno != EBADF)
        return fail(error, errno,
                    "cannot reach the probe library in process %d: %m; gctrace needs the right to ptrace it "
                    "(CAP_SYS_PTRACE, and kernel.yama.ptrace_scope below 3)",
                    proc->pid);
    if (copy < 0 || !leads_to(copy, proc->pid))
        return fail(error, EBADF, "process %d has closed the probe library's socket: restart it to trace it",
                    proc->pid);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair))
        return fail(error, errno, "cannot make a socket pair for process %d: %m", proc->pid);
    ours = pair[0];
    theirs = pair[1];
    if (!send_request(copy, theirs, token))
        return fail(error, errno, "the probe library in process %d takes no connection: %m", proc->pid);
    return take_fd(&ours);
}
