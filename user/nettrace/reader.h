/* Turns a nettrace stream, of version 4, 5 or 6, into events. It takes the bytes as they come, in memory that
 * does not grow with the stream. */
#pragma once

#include <sys/uio.h>

#include "base/error.h"
#include "clr/event.h"

/* What a stream's tables of types, stacks, threads and labels may take at one time. */
#define MAX_TABLE_BYTES ((size_t)1024 * 1024 * 1024)

enum read_outcome {
    READ_WHOLE,
    READ_CUT,     /* it stops early */
    READ_DAMAGED, /* it has bytes that cannot be right */
};

struct reader;

/* NULL without memory. */
struct reader *reader_new(const struct event_sink *sink);

/* Returns false when it wants no more: the stream has ended, or cannot be read further. */
bool reader_take(struct reader *reader, struct cursor bytes);

/* For a live stream that has fallen quiet: sends on the events that wait for proof that none older follows.
 * Returns as reader_take does. */
bool reader_release(struct reader *reader);

/* Reading the next bytes into this, where it has a length, saves a copy. They still go to reader_take. */
struct iovec reader_room(const struct reader *reader);

/* Ends each process's events. Returns an outcome, or a negative errno with a message. Of a stream that is not
 * whole, every complete block up to the trouble has been delivered, and the message says where that is.
 * `name` is for messages. */
int reader_finish(struct reader *reader, const char *name, struct error *error);

void reader_free(struct reader *reader);
