/* Puts a file's events in order of time, and frames each process's with a description and an end. A block
 * holds runs of one thread's events, so it merges runs and does not sort events. */
#pragma once

#include "base/map.h"
#include "base/time_heap.h"
#include "clr/enums.h"
#include "clr/event.h"

/* Past this the oldest events go on without waiting for the file to say that nothing older follows. */
#define MERGE_MAX_HELD_BYTES ((size_t)512 * 1024 * 1024)
#define MAX_FILE_PROCESSES 4096

struct held_event {
    const struct event_type *type;
    uint64_t time_ns;
    uint64_t tid;
    const uint8_t *payload;
    const struct cursor *stack; /* or NULL */
    uint32_t payload_size;
    uint32_t pid;
    uint32_t lost_before; /* events of its thread that the sequence numbers skip */
    bool lost_by_any;     /* that thread is of pid 0 */
};

struct merge {
    const struct event_sink *sink;
    uint32_t pointer_size;
    uint32_t cpus;
    uint64_t start_ns;
    struct time_heap runs;
    size_t held_bytes;
    uint64_t lost_by_any;
    struct map processes;
    struct file_process *latest;
};

/* Takes over the events and the memory that they point into. These return what the sink does, or -ENOMEM, or
 * -E2BIG for a process too many. */
int merge_add(struct merge *merge, struct held_event *events, size_t count, void *memory, size_t size);
int merge_release(struct merge *merge, uint64_t until_ns);

/* A tool that records a whole machine, such as `dotnet-trace collect-linux`, cannot tell whose events it has
 * lost, and gives pid 0. That counts for every process. */
int merge_lost(struct merge *merge, uint32_t pid, uint64_t count);

/* Makes a process known though it may have no event. */
int merge_meet(struct merge *merge, uint32_t pid);

/* Sends on all that is held, and ends each process. */
int merge_finish(struct merge *merge, bool whole);
void merge_free(struct merge *merge);
