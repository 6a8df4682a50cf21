/* Writes one process's events as nettrace version 4, which every reader of the format opens. Whatever has
 * been written is a run of whole blocks, so a file that is cut short loses only its last one. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "clr/event.h"
#include "nettrace/rows.h"

/* The rows of the block that is being filled. */
struct row_block {
    struct buffer bytes;
    struct row last;
    uint64_t first_ns;
};

struct writer {
    int fd;
    int (*await_room)(
        int fd);     /* set after writer_open, for a descriptor that does not block; returns 0 or -errno */
    uint64_t offset; /* bytes written so far */
    uint64_t region_offset; /* of the last sequence point */
    uint64_t last_ns;
    uint32_t sequence;
    struct map types;  /* what identifies a type -> its metadata id */
    struct map stacks; /* frames -> stack id, since the last sequence point */
    uint32_t new_stacks;
    struct row_block metadata;
    struct row_block events;
    struct buffer stack_bytes;
    struct buffer out;
};

/* All return 0 or -errno. Events must come in order of time, from `start_ns` on. */
int writer_open(struct writer *writer, int fd, uint32_t pid, uint64_t start_ns);
int writer_add(struct writer *writer, const struct event *event);
int writer_flush(struct writer *writer);
/* Flushes, and marks the file as whole. */
int writer_finish(struct writer *writer);

/* Leaves the descriptor open. */
void writer_free(struct writer *writer);
/* Gives each event to writer_add. */
struct event_sink writer_sink(struct writer *writer);
