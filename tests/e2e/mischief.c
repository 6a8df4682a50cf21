/* What a faulty or hostile process might do to whatever traces it. The workload calls these. */
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/util.h"
#include "clr/payloads.h"
#include "gctrace/control.h"

#define BATCH_ROUNDS 10000
#define MESSAGE_ROUNDS 1000000
#define RENAMINGS 200000
#define MAX_DESCRIPTOR 256

static uint64_t seed = 0x9e3779b97f4a7c15;

static uint64_t pick(uint64_t below)
{
    seed ^= seed << 13;
    seed ^= seed >> 7;
    seed ^= seed << 17;
    return below ? seed % below : seed;
}

/* Mostly small numbers, which get further into a parser than large ones. */
static void scribble(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = pick(4) ? 0 : (uint8_t)pick(pick(2) ? 3 : 256);
}

static int find_probe_library(struct dl_phdr_info *object, size_t size, void *base)
{
    (void)size;
    *(uintptr_t *)base = object->dlpi_addr;
    return strstr(object->dlpi_name, "libgctrace-probe") != NULL;
}

static void fill_with_events(struct batch *batch)
{
    static const uint32_t keys[] = {EVENT_GCSuspendEEBegin,    EVENT_GCSuspendEEEnd,   EVENT_GCStart,
                                    EVENT_GCGlobalHeapHistory, EVENT_GCPerHeapHistory, EVENT_GCEnd,
                                    EVENT_GCHeapStats,         EVENT_GCRestartEEBegin, EVENT_GCRestartEEEnd};

    *batch = (struct batch){BATCH_EVENTS, PROVIDER_RUNTIME, LEVEL_INFORMATIONAL, .size = sizeof(*batch),
                            .keywords = KEYWORD_GC};
    for (uint64_t count = pick(200); batch->count < count; batch->count++) {
        struct record *record = (struct record *)((uint8_t *)batch + batch->size);

        *record =
            (struct record){.time_ns = pick(100000) ? monotonic_ns() : pick(0),
                            .tid = 1,
                            .payload_size = (uint32_t)pick(200),
                            .id = (uint16_t)(pick(8) ? keys[batch->count % ARRAY_SIZE(keys)] : pick(400)),
                            .version = (uint8_t)pick(4),
                            .frames = (uint16_t)pick(3)};
        scribble((uint8_t *)(record + 1), record->frames * sizeof(uint64_t) + record->payload_size);
        batch->size += record_size(record->frames, record->payload_size);
    }
}

/* `offset` is that of the function in the probe library which fires gctrace:batch, in hexadecimal. */
void send_malformed_batches(const char *offset)
{
    static uint64_t room[BATCH_MAX_BYTES / sizeof(uint64_t)];
    uint8_t *bytes = (uint8_t *)room;
    uintptr_t base = 0;
    void (*fire)(const void *);

    dl_iterate_phdr(find_probe_library, &base);
    fire = (void (*)(const void *))(base + strtoull(offset, NULL, 16));
    for (int round = 0; round < BATCH_ROUNDS; round++) {
        fill_with_events((struct batch *)room);
        for (uint64_t damage = pick(4); damage; damage--)
            bytes[pick(pick(2) ? sizeof(struct batch) : 2048)] = (uint8_t)pick(256);
        fire(pick(100) ? room : NULL);
        fire(&(struct batch_boundary){BATCH_BOUNDARY, (uint8_t)pick(6), .tid = 1, .time_ns = monotonic_ns()});
        fire(&(struct batch_mark){BATCH_MARK, .watermark_ns = monotonic_ns()});
    }
}

static bool is_of_the_librarys_kind(int fd)
{
    int type;

    return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) && type == SOCK_SEQPACKET;
}

/* On every socket of the probe library's kind. The types before CONTROL_GAP would only end its own trace. */
void send_malformed_messages(const char *unused)
{
    (void)unused;
    for (int round = 0; round < MESSAGE_ROUNDS; round++) {
        int fd = (int)pick(MAX_DESCRIPTOR);
        union control_any message;

        if (!is_of_the_librarys_kind(fd))
            continue;
        scribble((uint8_t *)&message, sizeof(message));
        message.message.type = (uint32_t)(CONTROL_GAP + pick(10));
        send(fd, &message, 1 + pick(sizeof(message)), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

/* Each looks like a runtime that starts. */
void rename_for_a_while(const char *unused)
{
    (void)unused;
    for (int round = 0; round < RENAMINGS; round++)
        prctl(PR_SET_NAME, ".NET Finalizer");
}

/* Puts a socket that nobody ever reads in the place of the diagnostics socket. */
void go_mute(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (unlink(path) || bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN))
        abort();
}

/* Puts a socket of its own in the place of each of the library's, and aborts if that is then read or written.
 */
void take_over_sockets(const char *unused)
{
    char byte = 1;
    int ends[2];

    (void)unused;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) || write(ends[1], &byte, 1) != 1)
        abort();
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++)
        if (is_of_the_librarys_kind(fd))
            dup2(ends[0], fd);
    sleep_ms(500);
    if (read(ends[0], &byte, 1) != 1 || read(ends[1], &byte, 1) >= 0)
        abort();
}

void map_many_assemblies(const char *folder)
{
    for (int number = 0; number < 4200; number++) {
        char path[PATH_MAX];
        int fd;

        snprintf(path, sizeof(path), "%s/%d.dll", folder, number);
        fd = open(path, O_RDWR | O_CREAT, 0600);
        if (mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            abort();
        close(fd);
    }
}
