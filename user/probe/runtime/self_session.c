#include "probe/runtime/self_session.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <uchar.h>
#include <unistd.h>

#include "clr/ipc_message.h"

/* The runtime makes its socket before the application has opened much. */
#define DESCRIPTORS_SEARCHED 1024
#define FORMAT_NETTRACE 1
#define PATIENCE_S 60
#define RUNDOWN_KEYWORDS_SINCE 9

/* Asking the socket for its name is right whatever has become of TMPDIR. */
static int connect_to_self(void)
{
    for (int listener = 0; listener < DESCRIPTORS_SEARCHED; listener++) {
        struct sockaddr_un address = {0};
        socklen_t size = sizeof(address) - 1;
        struct ucred peer = {0};
        socklen_t peer_size = sizeof(peer);
        int fd;

        if (getsockname(listener, (struct sockaddr *)&address, &size) || address.sun_family != AF_UNIX ||
            !strstr(address.sun_path, "dotnet-diagnostic-"))
            continue;
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0)
            break;
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_S},
                   sizeof(struct timeval));
        if (!connect(fd, (struct sockaddr *)&address, sizeof(address)) &&
            !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) && peer.pid == getpid())
            return fd;
        close(fd);
    }
    return -1;
}

struct request {
    uint8_t bytes[128];
    uint16_t size;
};

static void add(struct request *request, const void *bytes, size_t size)
{
    memcpy(request->bytes + request->size, bytes, size);
    request->size += size;
}

static bool send_request(int fd, uint8_t command, struct request *request)
{
    struct ipc_header header = {IPC_MAGIC, request->size, IPC_SET_EVENT_PIPE, command, 0};

    memcpy(request->bytes, &header, sizeof(header));
    return send(fd, request->bytes, request->size, MSG_NOSIGNAL) == request->size;
}

/* A session must have a provider, so it names one that nobody has. */
static bool start(int fd, struct rundown_request wanted, uint64_t *id)
{
    bool takes_keywords = wanted.runtime_major >= RUNDOWN_KEYWORDS_SINCE;
    static const char16_t provider[] = u"GCTrace-Rundown";
    struct request request = {.size = sizeof(struct ipc_header)};
    uint8_t bytes[sizeof(struct ipc_header) + sizeof(*id)];
    struct cursor reply = cursor_over(bytes, sizeof(bytes));
    bool succeeded;

    add(&request, (uint32_t[]){wanted.buffer_megabytes, FORMAT_NETTRACE}, 8);
    if (takes_keywords)
        add(&request, &wanted.keywords, sizeof(wanted.keywords));
    add(&request, &(uint8_t){!takes_keywords}, 1); /* no stacks; or in the older command, yes to a rundown */
    add(&request, (uint32_t[]){1, 0, 0, 1, sizeof(provider) / 2},
        20); /* one provider: keywords, level, name */
    add(&request, provider, sizeof(provider));
    add(&request, &(uint32_t){0}, 4);
    if (!send_request(fd, takes_keywords ? IPC_COLLECT_TRACING_4 : IPC_COLLECT_TRACING_2, &request) ||
        recv(fd, bytes, sizeof(bytes), MSG_WAITALL) != sizeof(bytes) || !ipc_read_reply(&reply, &succeeded))
        return false;
    *id = cursor_u64(&reply);
    return succeeded;
}

bool self_session_open(struct self_session *session, struct rundown_request wanted)
{
    struct request request = {.size = sizeof(struct ipc_header)};
    uint64_t id = 0;

    /* Both first, in the order in which the runtime is to take them: a session that could not be stopped
     * would stay. */
    session->stream = connect_to_self();
    session->stop = session->stream < 0 ? -1 : connect_to_self();
    if (session->stop >= 0 && start(session->stream, wanted, &id)) {
        add(&request, &id, sizeof(id));
        if (send_request(session->stop, IPC_STOP_TRACING, &request))
            return true;
    }
    shutdown(session->stop, SHUT_RDWR); /* no reply is to come */
    self_session_close(session);
    return false;
}

void self_session_close(struct self_session *session)
{
    struct ipc_header reply;

    if (session->stream >= 0)
        close(session->stream);
    if (session->stop >= 0) {
        recv(session->stop, &reply, sizeof(reply), 0);
        close(session->stop);
    }
}
