/* Control messages, each after its size (16 bits). Both ends get them: the loader, and the probe library. */
#include <sys/socket.h>

#include "base/scope.h"
#include "base/util.h"
#include "format/text/text_lines.h"
#include "fuzz.h"
#include "probe/consumers.h"

static void feed_loader(struct cursor input)
{
    SCOPED_FILE FILE *out = checked_output();
    struct lines lines = {.out = out};
    struct observer observer = lines_as_text(&lines);
    struct analysis analysis = {0};
    struct event_sink sink = analysis_sink(&analysis);
    struct lone_link lone;
    int pair[2];

    EXPECT(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair));
    analysis_observe(&analysis, &observer);
    lone_link_open(&lone, &sink, pair[0]);
    while (input.left) {
        struct cursor message = cursor_slice(&input, cursor_u16(&input));
        struct error error = {""};

        lone.link.pauses.stacks.asked_ns = monotonic_ns();
        send(pair[1], message.at, message.left, 0);
        EXPECT(!link_receive(&lone.link, &error) || *error.text);
        EXPECT(!link_advance(&lone.link));
    }
    EXPECT(!link_finish(&lone.link));
    link_free(&lone.link);
    analysis_free(&analysis);
    close(pair[1]);
}

static void feed_library(struct cursor input)
{
    struct consumers consumers = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct consumer *consumer = consumers.list;
    int control_socket[2];
    int pair[2];

    EXPECT(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) &&
           !socketpair(AF_UNIX, SOCK_SEQPACKET, 0, control_socket));
    consumers.control_socket = channel_of(control_socket[0]);
    consumer->connected = true;
    consumer->channel = channel_of(pair[0]);
    while (input.left && consumer->connected) {
        struct cursor message = cursor_slice(&input, cursor_u16(&input));

        send(control_socket[1], message.at, message.left, 0);
        consumers_admit(&consumers, (struct staging_counts){0});
        send(pair[1], message.at, message.left, 0);
        consumers_receive(&consumers, consumer);
        for (int provider = 0; provider < PROVIDER_COUNT; provider++)
            EXPECT(provider_level(&consumer->providers[provider]) <= LEVEL_VERBOSE);
        EXPECT(!consumers.list[1].connected); /* a request to connect needs a descriptor */
    }
    if (consumer->connected)
        close(pair[0]);
    close(pair[1]);
    close(control_socket[0]);
    close(control_socket[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    feed_loader(cursor_over(bytes, size));
    feed_library(cursor_over(bytes, size));
    return 0;
}
