#include "probe/consumers.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/futex.h"

struct channel channel_of(int fd)
{
    struct channel channel = {.fd = fd};

    getsockopt(fd, SOL_SOCKET, SO_COOKIE, &channel.cookie, &(socklen_t){sizeof(channel.cookie)});
    return channel;
}

static bool is_still_ours(const struct channel *channel)
{
    return channel_of(channel->fd).cookie == channel->cookie;
}

static void send_bytes(const struct channel *channel, const void *message, size_t size)
{
    if (is_still_ours(channel))
        send(channel->fd, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void consumer_send(const struct channel *channel, struct control_message message)
{
    message.version = CONTROL_VERSION;
    send_bytes(channel, &message, sizeof(message));
}

bool consumers_tell_bytes(struct consumers *consumers, const struct consumer *consumer, uint64_t token,
                          const void *message, size_t size)
{
    bool present;

    pthread_mutex_lock(&consumers->lock);
    present = consumer->connected && consumer->token == token;
    if (present)
        send_bytes(&consumer->channel, message, size);
    pthread_mutex_unlock(&consumers->lock);
    return present;
}

bool consumers_tell(struct consumers *consumers, const struct consumer *consumer, uint64_t token,
                    struct control_message message)
{
    message.version = CONTROL_VERSION;
    return consumers_tell_bytes(consumers, consumer, token, &message, sizeof(message));
}

static void reset(struct consumer *consumer)
{
    consumer->connected = consumer->wants_rundown = consumer->was_served = consumer->has_collected = false;
    consumer->flags = consumer->serial = consumer->planned = consumer->confirmed = 0;
    consumer->unnamed[0] = 0;
    memset(consumer->providers, 0, sizeof(consumer->providers));
}

bool consumers_open_socket(struct consumers *consumers)
{
    void *marker = MAP_FAILED;
    char name[64];
    int ends[2];
    int fd;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return false;
    consumers->control_socket = channel_of(ends[0]);
    snprintf(name, sizeof(name), MARKER_FORMAT, CONTROL_VERSION, ends[1],
             (unsigned long)consumers_open_socket);
    fd = memfd_create(name, MFD_CLOEXEC);
    if (fd >= 0) {
        marker = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
        close(fd);
    }
    if (marker == MAP_FAILED) {
        close(ends[0]);
        close(ends[1]);
    }
    return marker != MAP_FAILED;
}

static bool try_again(void)
{
    return errno == EAGAIN || errno == EINTR;
}

bool consumers_admit(struct consumers *consumers, struct staging_counts counts)
{
    struct control_message request = {0};
    struct control_message reply = {.type = CONTROL_FULL};
    struct iovec data = {.iov_base = &request, .iov_len = sizeof(request)};
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } rights = {0};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = CMSG_LEN(sizeof(int))};
    ssize_t size = is_still_ours(&consumers->control_socket)
                       ? recvmsg(consumers->control_socket.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)
                       : 0;
    struct channel channel;
    int fd;

    if (size <= 0)
        return size < 0 && try_again();
    if (!message.msg_controllen || rights.header.cmsg_type != SCM_RIGHTS)
        return true;
    memcpy(&fd, CMSG_DATA(&rights.header), sizeof(fd));
    if (request.type != CONTROL_CONNECT || request.version != CONTROL_VERSION) {
        close(fd);
        return true;
    }
    channel = channel_of(fd);
    pthread_mutex_lock(&consumers->lock);
    for (int i = 0; i < MAX_CONSUMERS && reply.type == CONTROL_FULL; i++) {
        if (!consumers->list[i].connected) {
            consumers->list[i].connected = true;
            consumers->list[i].channel = channel;
            consumers->list[i].token = request.request.token;
            reply.type = CONTROL_HELLO;
        }
    }
    if (!consumers->first_request_ns)
        consumers->first_request_ns = monotonic_ns();
    reply.hello.counts = counts;
    memcpy(reply.hello.runtime_version, consumers->runtime_version, sizeof(reply.hello.runtime_version));
    consumer_send(&channel, reply);
    pthread_mutex_unlock(&consumers->lock);
    if (reply.type == CONTROL_FULL)
        close(fd);
    return true;
}

uint32_t consumers_receive(struct consumers *consumers, struct consumer *consumer)
{
    union control_any any = {0};
    bool still_ours = is_still_ours(&consumer->channel);
    ssize_t size = still_ours ? recv(consumer->channel.fd, &any, sizeof(any), MSG_DONTWAIT) : 0;
    struct control_message message = any.message;

    if (size < 0 && try_again())
        return 0;
    pthread_mutex_lock(&consumers->lock);
    if (size <= 0) {
        if (still_ours)
            close(consumer->channel.fd);
        reset(consumer);
        message.type = CONTROL_STATE;
    } else if (message.type == CONTROL_STATE) {
        const struct provider_state *rundown = &message.state.providers[PROVIDER_RUNDOWN];

        consumer->wants_rundown = rundown->enabled && (consumer->wants_rundown ||
                                                       memcmp(rundown, &consumer->providers[PROVIDER_RUNDOWN],
                                                              sizeof(*rundown)) != 0);
        consumer->window_bytes = message.state.window_bytes;
        consumer->room = message.state.room;
        consumer->serial = message.state.serial;
        consumer->flags = message.state.flags;
        memcpy(consumer->providers, message.state.providers, sizeof(consumer->providers));
    } else if (message.type == CONTROL_NAME) {
        memcpy(consumer->unnamed, any.addresses.addresses, sizeof(consumer->unnamed));
        consumer->unnamed_alive_ns = any.addresses.alive_ns;
    }
    pthread_mutex_unlock(&consumers->lock);
    if (size <= 0 || message.type == CONTROL_CREDIT) {
        atomic_fetch_add(&consumer->credits, 1);
        futex_wake(&consumer->credits);
    }
    return message.type;
}
