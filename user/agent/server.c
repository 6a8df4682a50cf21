#include "agent/server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

#define MAX_CONNECTIONS 500U
/* Each is a copy of the metrics, which stays until its client has read it. */
#define MAX_ANSWERS 8
#define IDLE_TIMEOUT_S 10U
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

int endpoint_parse(struct endpoint *endpoint, const char *text, struct error *error)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    SCOPED_MEMORY char *copy = text_from_bytes(text, strlen(text));
    char *host = copy ? text_trim(copy) : NULL;
    struct addrinfo *found;
    const struct addrinfo *chosen;
    char *port;
    int result;

    if (!host)
        return fail(error, ENOMEM, "out of memory");
    host += strncasecmp(host, "http://", strlen("http://")) ? 0 : strlen("http://");
    host[strcspn(host, "/")] = '\0';
    port = strrchr(host, ':') ? strrchr(host, ':') + 1 : host;
    if (!*port || port[strspn(port, "0123456789")] || strtoull(port, NULL, 10) > UINT16_MAX)
        return fail(error, EINVAL,
                    "'%s' is not an address for plain HTTP, or has no port from 0 to 65535: write it "
                    "like " DEFAULT_LISTEN,
                    text);
    if (port == host) {
        host = "127.0.0.1";
    } else {
        port[-1] = '\0';
        host += *host == '[';
        host[strcspn(host, "]")] = '\0';
    }
    result = getaddrinfo(*host && strcmp(host, "*") != 0 ? host : "::", port, &hints, &found);
    if (result)
        return fail(error, EINVAL, "cannot find the address '%s': %s", host, gai_strerror(result));
    /* Clients of "localhost" all try IPv4, and not all IPv6. */
    for (chosen = found; chosen->ai_family != AF_INET && chosen->ai_next;)
        chosen = chosen->ai_next;
    memcpy(&endpoint->address, chosen->ai_addr, endpoint->size = chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, const char *type,
                             struct MHD_Response *response)
{
    enum MHD_Result result = response && MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type)
                                 ? MHD_queue_response(connection, status, response)
                                 : MHD_NO;

    if (response)
        MHD_destroy_response(response);
    return result;
}

static enum MHD_Result reply_text(struct MHD_Connection *connection, unsigned status, const char *text)
{
    return reply(connection, status, "text/plain",
                 MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT));
}

struct answer {
    struct server *server;
    char *text;
    size_t size;
};

static void release_answer(void *context)
{
    struct answer *answer = context;

    answer->server->answers--;
    free(answer->text);
    free(answer);
}

static struct MHD_Response *metrics_response(struct server *server)
{
    struct answer *answer = calloc(1, sizeof(*answer));
    FILE *out = answer ? open_memstream(&answer->text, &answer->size) : NULL;
    struct MHD_Response *response = NULL;

    if (!out) {
        free(answer);
        return NULL;
    }
    answer->server = server;
    server->answers++;
    server->write_metrics(server->context, out);
    if (!(ferror(out) | fclose(out)))
        response = MHD_create_response_from_buffer_with_free_callback_cls(answer->size, answer->text,
                                                                          release_answer, answer);
    if (!response)
        release_answer(answer);
    return response;
}

static enum MHD_Result route(void *context, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *body, size_t *body_size,
                             void **request)
{
    struct server *server = context;

    (void)version, (void)body, (void)body_size, (void)request;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET.\n");
    if (!strcmp(url, "/metrics") && server->answers >= MAX_ANSWERS)
        return reply_text(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Too many scrapes are under way.\n");
    if (!strcmp(url, "/metrics"))
        return reply(connection, MHD_HTTP_OK, METRICS_TYPE, metrics_response(server));
    if (!strcmp(url, "/healthz"))
        return reply_text(connection, MHD_HTTP_OK, "ok\n");
    return reply_text(connection, strcmp(url, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK,
                      "gctrace serves /metrics and /healthz.\n");
}

static void describe(struct server *server, const struct endpoint *endpoint)
{
    bool six = endpoint->address.ss_family == AF_INET6;
    char host[80] = "";
    char port[8] = "";

    getnameinfo((const struct sockaddr *)&endpoint->address, endpoint->size, host, sizeof(host), port,
                sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(server->url, sizeof(server->url), six ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

/* On a machine without IPv6, "every address" means IPv4's. */
static int make_socket(struct endpoint *endpoint)
{
    const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)&endpoint->address;
    int fd = socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = six->sin6_port};

    if (fd >= 0 || errno != EAFNOSUPPORT || !IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr))
        return fd;
    memcpy(&endpoint->address, &four, endpoint->size = sizeof(four));
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

int server_open(struct server *server, const struct endpoint *endpoint, struct error *error)
{
    struct endpoint bound = *endpoint;
    struct sockaddr *address = (struct sockaddr *)&bound.address;
    SCOPED_FD int fd = make_socket(&bound);
    const union MHD_DaemonInfo *info;

    describe(server, &bound);
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (fd < 0 || bind(fd, address, bound.size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, address, &bound.size))
        return fail(error, errno, "cannot listen on %s: %m; choose another address with --listen",
                    server->url);
    describe(server, &bound);
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, route, server, MHD_OPTION_LISTEN_SOCKET,
                                      take_fd(&fd), MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,

                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_END);
    info = server->daemon ? MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD) : NULL;
    if (!info)
        return fail(error, ENOMEM, "cannot start the HTTP server: memory or descriptors have run out");
    server->fd = info->epoll_fd;
    return 0;
}

uint64_t server_serve(struct server *server)
{
    MHD_UNSIGNED_LONG_LONG wait_ms;

    MHD_run(server->daemon);
    return MHD_get_timeout(server->daemon, &wait_ms) ? monotonic_ns() + wait_ms * NS_PER_MS : UINT64_MAX;
}

void server_close(struct server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
}
