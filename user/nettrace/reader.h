/* The source that turns a .nettrace file or pipe, of version 4, 5 or 6, into events. It reads once from start
 * to end, in memory that does not grow with the file. */
#pragma once

#include "base/error.h"
#include "clr/event.h"

/* What a file's tables of types, stacks, threads and labels may take at one time. */
#define MAX_TABLE_BYTES ((size_t)1024 * 1024 * 1024)

enum read_outcome {
    READ_WHOLE,
    READ_CUT,     /* it stops early */
    READ_DAMAGED, /* it has bytes that cannot be right */
};

/* Returns an outcome, or a negative errno with a message. Of a file that is not whole, every complete block
 * up to the trouble has been delivered, and the message says where that is. `name` is for messages. */
int nettrace_read(int fd, const char *name, const struct event_sink *sink, struct error *error);
