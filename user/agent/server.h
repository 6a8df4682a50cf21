/* The agent's HTTP endpoint. It runs in the caller's loop and never waits for a client, so an answer also
 * shows that this loop turns. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/error.h"

#define DEFAULT_LISTEN "127.0.0.1:9477"

struct endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

struct server {
    void (*write_metrics)(void *context, FILE *out);
    void *context;
    struct MHD_Daemon *daemon;
    unsigned answers; /* with metrics, that are being sent */
    int fd;           /* to poll */
    char url[128];    /* with the port that it got */
};

/* HOST:PORT, [IPV6]:PORT, :PORT for every address, or PORT on loopback. */
int endpoint_parse(struct endpoint *endpoint, const char *text, struct error *error);

int server_open(struct server *server, const struct endpoint *endpoint, struct error *error);
/* Does what is due, and returns when to call it again even if its descriptor stays quiet. */
uint64_t server_serve(struct server *server);
void server_close(struct server *server);
