/* Cuts a nettrace stream into blocks, from a descriptor that need not be seekable. The probe library reads
 * rundown through this too, so it needs nothing but read and malloc. */
#pragma once

#include "base/cursor.h"
#include "nettrace/format.h"

#define MAX_BLOCK_BYTES (64U * 1024 * 1024)

enum block_status {
    BLOCK_OK,
    BLOCK_CUT,     /* the stream stops short */
    BLOCK_DAMAGED, /* these bytes cannot be a block */
    BLOCK_FOREIGN, /* it does not start as nettrace does; `start` shows how it does */
    BLOCK_TOO_NEW,
    BLOCK_IO_ERROR, /* see errno */
};

struct block_stream {
    int fd;
    uint32_t version; /* 4 stands for 5 too, which adds only optional metadata */
    uint64_t offset;  /* of the next byte to be taken */
    uint8_t start[32];
    size_t start_size;
    size_t buffered_from;
    size_t buffered_to;
    uint8_t buffered[1024]; /* for the framing; bodies are read straight into their own memory */
};

struct block {
    enum block_kind kind;
    void *memory; /* the caller frees it */
    struct cursor body;
};

enum block_status blocks_open(struct block_stream *stream, int fd);

/* A block that is returned is whole. The last is of kind BLOCK_END. */
enum block_status blocks_next(struct block_stream *stream, struct block *block);
