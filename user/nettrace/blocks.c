#include "nettrace/blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"

#define NEWEST_OBJECT_VERSION 5
#define NEWEST_VERSION 6
#define TRUSTED_BYTES ((size_t)1024 * 1024)

static enum block_status take(struct block_stream *stream, void *out, size_t size)
{
    for (uint8_t *at = out; size;) {
        size_t part = min_u64(size, stream->buffered_to - stream->buffered_from);

        if (part) {
            memcpy(at, stream->buffered + stream->buffered_from, part);
            stream->buffered_from += part;
        } else {
            bool direct = size >= sizeof(stream->buffered);
            ssize_t got =
                read(stream->fd, direct ? at : stream->buffered, direct ? size : sizeof(stream->buffered));

            if (got < 0 && errno == EINTR)
                continue;
            if (got <= 0)
                return got ? BLOCK_IO_ERROR : BLOCK_CUT;
            part = direct ? (size_t)got : 0;
            stream->buffered_from = 0;
            stream->buffered_to = direct ? 0 : (size_t)got;
        }
        at += part;
        size -= part;
        stream->offset += part;
    }
    return BLOCK_OK;
}

/* Takes more of the stream's start, which is kept in order to say what else a foreign file is. */
static enum block_status take_start(struct block_stream *stream, size_t size, const char *expected)
{
    size_t from = stream->start_size;
    enum block_status status = take(stream, stream->start + from, size);

    stream->start_size = stream->offset;
    if (expected && memcmp(stream->start + from, expected, stream->start_size - from) != 0)
        return BLOCK_FOREIGN;
    return status;
}

enum block_status blocks_open(struct block_stream *stream, int fd)
{
    enum block_status status;
    struct cursor rest = cursor_over(stream->start + strlen(NETTRACE_MAGIC), 3 * sizeof(uint32_t));

    *stream = (struct block_stream){.fd = fd, .version = 4};
    status = take_start(stream, strlen(NETTRACE_MAGIC), NETTRACE_MAGIC);
    if (status == BLOCK_FOREIGN)
        take_start(stream, sizeof(stream->start) - stream->start_size, NULL);
    if (!status)
        status = take_start(stream, sizeof(uint32_t), NULL);
    if (status)
        return status;
    /* The length of the serializer's name, where version 6 has a zero. */
    if (cursor_u32(&rest)) {
        status = take_start(stream, strlen(SERIALIZER_NAME), SERIALIZER_NAME);
        return status == BLOCK_FOREIGN ? BLOCK_DAMAGED : status;
    }
    status = take_start(stream, 2 * sizeof(uint32_t), NULL);
    stream->version = cursor_u32(&rest);
    if (!status && stream->version != NEWEST_VERSION)
        return stream->version > NEWEST_VERSION ? BLOCK_TOO_NEW : BLOCK_DAMAGED;
    return status;
}

/* The size is only a claim, so a large block's memory grows as its bytes come. */
static enum block_status take_body(struct block_stream *stream, struct block *block, uint32_t size)
{
    enum block_status status = size > MAX_BLOCK_BYTES ? BLOCK_DAMAGED : BLOCK_OK;

    for (size_t taken = 0; !status && (taken < size || !block->memory);) {
        size_t next = min_u64(size, max_u64(2 * taken, TRUSTED_BYTES));
        uint8_t *memory = realloc(block->memory, next + 1);

        if (!memory)
            return BLOCK_IO_ERROR;
        block->memory = memory;
        status = take(stream, memory + taken, next - taken);
        taken = next;
    }
    block->body = cursor_over(block->memory, size);
    return status;
}

static enum block_status expect_tag(struct block_stream *stream, enum object_tag expected)
{
    uint8_t tag;
    enum block_status status = take(stream, &tag, sizeof(tag));

    return status || tag == expected ? status : BLOCK_DAMAGED;
}

static enum block_status take_object_type(struct block_stream *stream, struct block *block)
{
    static const char *const names[BLOCK_UNKNOWN] = OBJECT_NAMES;
    struct __attribute__((packed)) {
        uint8_t begin;
        uint8_t null;
        uint32_t version;
        uint32_t oldest_reader;
        uint32_t name_size;
    } type;
    char name[32] = "";
    enum block_status status = take(stream, &type, sizeof(type));

    if (status)
        return status;
    if (type.begin != TAG_BEGIN || type.null != TAG_NULL || type.name_size >= sizeof(name))
        return BLOCK_DAMAGED;
    status = take(stream, name, type.name_size);
    if (status)
        return status;
    for (block->kind = BLOCK_TRACE; block->kind < BLOCK_UNKNOWN; block->kind++)
        if (names[block->kind] && !strcmp(name, names[block->kind]))
            break;
    if (block->kind == BLOCK_UNKNOWN)
        return BLOCK_DAMAGED;
    return type.oldest_reader > NEWEST_OBJECT_VERSION ? BLOCK_TOO_NEW : expect_tag(stream, TAG_END);
}

static enum block_status next_object(struct block_stream *stream, struct block *block)
{
    uint32_t size = TRACE_OBJECT_BYTES;
    uint8_t bytes[4];
    enum block_status status = take(stream, bytes, 1);

    if (status || bytes[0] == TAG_NULL)
        return status;
    status = bytes[0] == TAG_BEGIN ? take_object_type(stream, block) : BLOCK_DAMAGED;
    if (!status && block->kind != BLOCK_TRACE) {
        status = take(stream, &size, sizeof(size));
        if (!status)
            status = take(stream, bytes, -stream->offset % sizeof(bytes));
    }
    if (!status)
        status = take_body(stream, block, size);
    return status ? status : expect_tag(stream, TAG_END);
}

static enum block_status next_numbered(struct block_stream *stream, struct block *block)
{
    uint32_t header;
    enum block_status status = take(stream, &header, sizeof(header));

    if (status)
        return status;
    block->kind = min_u64(header >> 24, BLOCK_UNKNOWN);
    return take_body(stream, block, header & 0xffffff);
}

enum block_status blocks_next(struct block_stream *stream, struct block *block)
{
    enum block_status status;

    *block = (struct block){.kind = BLOCK_END};
    status = stream->version < NEWEST_VERSION ? next_object(stream, block) : next_numbered(stream, block);
    if (status) {
        free(block->memory);
        block->memory = NULL;
    }
    return status;
}
