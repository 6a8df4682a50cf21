/* Where a live trace's results go. Writing never blocks: what the reader has not taken waits here, so that a
 * stalled pager or connection cannot keep gctrace from its signals or its deadline. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

struct outlet {
    FILE *stream; /* for the outputs to write to */
    int fd;
    bool to_empty; /* a file that keeps its old content until there is something to replace it */
    struct buffer backlog;
    size_t written; /* of the backlog */
};

/* With a NULL path or "-", standard output. */
int outlet_open(struct outlet *outlet, const char *path, struct error *error);

/* Writes what the reader will take now, in whole lines. Returns 0 or -errno. */
int outlet_drain(struct outlet *outlet);

/* Drops that old content now. Returns 0 or -errno. */
int outlet_replace_old(struct outlet *outlet);

size_t outlet_waiting(const struct outlet *outlet);

/* Whether so much waits that the trace should leave further events in the kernel. */
bool outlet_is_clogged(const struct outlet *outlet);

void outlet_close(struct outlet *outlet);
