/* The loaders that are connected, and what each wants. Both of the library's threads use this under its
 * lock, and so does the event callback during a forced GC, inside the pause: whoever holds the lock must not
 * block. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "gctrace/control.h"

/* An application may close a descriptor that is not its own, and get the number again. */
struct channel {
    int fd;
    uint64_t cookie; /* the kernel's name for the socket */
};

struct consumer {
    struct channel channel;
    uint64_t token;
    uint32_t flags;
    uint32_t window_bytes;
    struct provider_state providers[PROVIDER_COUNT];
    struct room room;
    bool connected;
    bool wants_rundown;
    bool was_served;                       /* its STATE_COLLECT */
    uint64_t unnamed[MAX_NAMED_ADDRESSES]; /* what it has asked about, up to the first 0 */
    uint64_t unnamed_alive_ns;
    _Atomic uint32_t credits; /* a futex; it also moves when the consumer goes */
    bool has_collected;       /* the runtime has acted on its KEYWORD_HEAP_COLLECT */
    uint32_t serial;          /* of its last state; 0 before the first */
    uint32_t planned;         /* the serial that the runtime is being given */
    uint32_t confirmed;       /* the serial that the runtime has been given */
};

struct consumers {
    pthread_mutex_t lock;
    struct consumer list[MAX_CONSUMERS];
    struct channel control_socket; /* a loader takes a copy of its other end */
    uint64_t first_request_ns;
    uint16_t runtime_version[3];
};

struct channel channel_of(int fd);

/* Never blocks and never raises SIGPIPE: a loader that does not read misses the message. */
void consumer_send(const struct channel *channel, struct control_message message);

/* Sends under the lock, unless the consumer with that token has gone. */
bool consumers_tell(struct consumers *consumers, const struct consumer *consumer, uint64_t token,
                    struct control_message message);
bool consumers_tell_bytes(struct consumers *consumers, const struct consumer *consumer, uint64_t token,
                          const void *message, size_t size);

/* Makes the control socket, and the marker in /proc/PID/maps that leads a loader to it. */
bool consumers_open_socket(struct consumers *consumers);

/* Reads one CONTROL_CONNECT and admits its loader. Returns false if the control socket has stopped working.
 */
bool consumers_admit(struct consumers *consumers, struct staging_counts counts);

/* Reads one message and stores a new state or question. Returns the message's type, or 0 for none. A loader
 * that has gone is forgotten, and shows as CONTROL_STATE. */
uint32_t consumers_receive(struct consumers *consumers, struct consumer *consumer);
