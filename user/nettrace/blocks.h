/* Cuts a nettrace stream into blocks. It takes the bytes in pieces of any size, as a file, a pipe or a socket
 * gives them. The probe library reads rundown through this too, so it needs nothing but malloc. */
#pragma once

#include <sys/uio.h>

#include "base/cursor.h"
#include "nettrace/format.h"

#define MAX_BLOCK_BYTES (64U * 1024 * 1024)
/* How much of a foreign file is kept, to say what else it is. */
#define START_BYTES 32

enum block_status {
    BLOCK_OK,
    BLOCK_CUT,     /* the bytes stop short, so far */
    BLOCK_DAMAGED, /* these bytes cannot be a block */
    BLOCK_FOREIGN, /* it does not start as nettrace does; `head` shows how it does */
    BLOCK_TOO_NEW,
    BLOCK_NO_MEMORY,
};

struct block {
    enum block_kind kind;
    void *memory; /* the caller frees it */
    struct cursor body;
};

/* A zeroed struct is ready. */
struct block_parser {
    uint32_t version; /* 0 within the stream's start; 4 stands for 5 too, which adds only optional metadata */
    uint64_t offset;  /* of the next byte to be taken */
    uint64_t block_offset;
    uint8_t head[64]; /* what has come of the stream's start, or of a block's header */
    size_t head_size;
    bool in_body;
    struct block block; /* with the part of its body that has come */
    uint32_t body_size;
    size_t capacity;
};

/* Takes bytes up to the end of the next block, and gives that block. The last is of kind BLOCK_END. With
 * BLOCK_CUT it has taken all the bytes and wants more; any other status is final. */
enum block_status blocks_take(struct block_parser *parser, struct cursor *bytes, struct block *block);

/* Where the stream's next bytes belong, if they are within a block; its length may be 0. Bytes that are read
 * into it, and then given to blocks_take, are not copied again. */
struct iovec blocks_room(const struct block_parser *parser);

/* For when no more bytes will come after BLOCK_CUT: the final status. */
enum block_status blocks_status_at_end(const struct block_parser *parser);

void blocks_free(struct block_parser *parser);
