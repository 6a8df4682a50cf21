/* The queue in front of a live trace's results. Writing never blocks: what the reader has not taken waits
 * here, so that a stalled pager or connection cannot keep gctrace from its signals or its deadline. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "run/io/output_file.h"

struct output_queue {
    FILE *stream; /* for the outputs to write to */
    struct output_file *file;
    int failure;      /* of a write, after which all is dropped */
    bool has_written; /* anything at all */
    /* What the file takes without blocking, and without mixing in a launched command's output. */
    size_t chunk_bytes;
    struct buffer backlog;
    size_t written; /* of the backlog */
};

/* With a NULL path or "-", standard output. */
int output_queue_open(struct output_queue *output_queue, const char *path, struct error *error);

/* Writes what the reader will take now, in whole lines. Returns 0 or -errno. */
int output_queue_drain(struct output_queue *output_queue);

/* What to poll for room, or -1. */
int output_queue_fd(const struct output_queue *output_queue);

/* Unless `result` is 0, takes no more from now on. Returns its first failure. */
int output_queue_fail(struct output_queue *output_queue, int result);

/* Drops the lines that came since that much was waiting, and returns how many. */
uint64_t output_queue_drop_since(struct output_queue *output_queue, size_t waiting);

size_t output_queue_waiting(const struct output_queue *output_queue);

/* Whether so much waits that the trace should leave further events in the kernel. */
bool output_queue_is_clogged(const struct output_queue *output_queue);

/* Returns the exit status. */
int output_queue_close(struct output_queue *output_queue, bool is_good);
