/* Where a live trace's results go. Writing never blocks: what the reader has not taken waits here, so that a
 * stalled pager or connection cannot keep gctrace from its signals or its deadline. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"
#include "cli/output_file.h"

struct outlet {
    FILE *stream; /* for the outputs to write to */
    struct output_file *file;
    int failure;      /* of a write, after which all is dropped */
    bool has_written; /* anything at all */
    struct buffer backlog;
    size_t written; /* of the backlog */
};

/* With a NULL path or "-", standard output. */
int outlet_open(struct outlet *outlet, const char *path, struct error *error);

/* Writes what the reader will take now, in whole lines. Returns 0 or -errno. */
int outlet_drain(struct outlet *outlet);

/* What to poll for room, or -1. */
int outlet_fd(const struct outlet *outlet);

/* Unless `result` is 0, takes no more from now on. Returns its first failure. */
int outlet_fail(struct outlet *outlet, int result);

/* Drops the lines that came since that much was waiting, and returns how many. */
uint64_t outlet_drop_since(struct outlet *outlet, size_t waiting);

size_t outlet_waiting(const struct outlet *outlet);

/* Whether so much waits that the trace should leave further events in the kernel. */
bool outlet_is_clogged(const struct outlet *outlet);

/* Returns the exit status. */
int outlet_close(struct outlet *outlet, bool is_good);
