/* The layouts are in NetTraceFormat.md and NetTraceFormat_v5.md, of the PerfView repository. A header is read
 * anew from its first byte each time that more of it has come, so a piece may end anywhere. */
#include "nettrace/blocks.h"

#include <stdlib.h>

#include "base/util.h"

#define NEWEST_OBJECT_VERSION 5
#define NEWEST_VERSION 6
#define MAX_NAME_BYTES 31
#define BODY_ALIGNMENT 4
#define TRUSTED_BYTES ((size_t)1024 * 1024)

/* Steps over the text. Returns whether the bytes that have come so far agree with it. */
static bool take_text(struct cursor *head, const char *text)
{
    bool agrees = !memcmp(head->at, text, min_u64(head->left, strlen(text)));

    cursor_take(head, strlen(text));
    return agrees;
}

static enum block_status read_start(struct cursor *head, uint32_t *version)
{
    if (!take_text(head, NETTRACE_MAGIC))
        return BLOCK_FOREIGN;
    *version = 4;
    /* The length of the serializer's name, where version 6 has a zero. */
    if (cursor_u32(head))
        return take_text(head, SERIALIZER_NAME) ? BLOCK_OK : BLOCK_DAMAGED;
    *version = cursor_u32(head);
    cursor_u32(head); /* the minor version */
    if (head->failed || *version == NEWEST_VERSION)
        return BLOCK_OK;
    return *version > NEWEST_VERSION ? BLOCK_TOO_NEW : BLOCK_DAMAGED;
}

static enum block_kind kind_named(struct cursor given)
{
    static const char *const names[BLOCK_UNKNOWN] = OBJECT_NAMES;
    enum block_kind kind = BLOCK_TRACE;
    char name[MAX_NAME_BYTES + 1] = "";

    cursor_copy(&given, name, given.left);
    while (kind < BLOCK_UNKNOWN && !(names[kind] && !strcmp(name, names[kind])))
        kind++;
    return kind;
}

static enum block_status read_object_type(struct cursor *head, enum block_kind *kind)
{
    struct __attribute__((packed)) {
        uint8_t begin;
        uint8_t null;
        uint32_t version;
        uint32_t oldest_reader;
        uint32_t name_size;
    } type;

    cursor_copy(head, &type, sizeof(type));
    if (head->failed)
        return BLOCK_CUT;
    if (type.begin != TAG_BEGIN || type.null != TAG_NULL || type.name_size > MAX_NAME_BYTES)
        return BLOCK_DAMAGED;
    *kind = kind_named(cursor_slice(head, type.name_size));
    if (head->failed)
        return BLOCK_CUT;
    if (*kind == BLOCK_UNKNOWN)
        return BLOCK_DAMAGED;
    if (type.oldest_reader > NEWEST_OBJECT_VERSION)
        return BLOCK_TOO_NEW;
    return cursor_u8(head) == TAG_END || head->failed ? BLOCK_OK : BLOCK_DAMAGED;
}

static enum block_status read_object_header(struct block_parser *parser, struct cursor *head)
{
    uint8_t tag = cursor_u8(head);
    enum block_status status;

    if (head->failed || tag == TAG_NULL)
        return BLOCK_OK;
    status = tag == TAG_BEGIN ? read_object_type(head, &parser->block.kind) : BLOCK_DAMAGED;
    parser->body_size = TRACE_OBJECT_BYTES;
    if (!status && parser->block.kind != BLOCK_TRACE) {
        parser->body_size = cursor_u32(head);
        cursor_take(head, -(parser->block_offset + (size_t)(head->at - parser->head)) % BODY_ALIGNMENT);
    }
    return status;
}

static enum block_status read_header(struct block_parser *parser, struct cursor *head)
{
    uint32_t word;

    parser->block = (struct block){.kind = BLOCK_END};
    parser->body_size = 0;
    if (parser->version < NEWEST_VERSION)
        return read_object_header(parser, head);
    word = cursor_u32(head);
    parser->block.kind = min_u64(word >> 24, BLOCK_UNKNOWN);
    parser->body_size = word & 0xffffff;
    return BLOCK_OK;
}

/* Takes the stream's start, or the header of a block. */
static enum block_status take_head(struct block_parser *parser, struct cursor *bytes)
{
    size_t before = parser->head_size;
    size_t added = min_u64(bytes->left, (parser->version ? sizeof(parser->head) : START_BYTES) - before);
    struct cursor head = cursor_over(parser->head, before + added);
    uint32_t version = parser->version;
    enum block_status status;

    if (!added)
        return BLOCK_CUT;
    memcpy(parser->head + before, bytes->at, added);
    parser->head_size += added;
    status = version ? read_header(parser, &head) : read_start(&head, &version);
    if ((!status && head.failed) || (status == BLOCK_FOREIGN && parser->head_size < START_BYTES))
        status = BLOCK_CUT;
    if (!status) {
        added -= head.left;
        parser->head_size = 0;
        parser->in_body = parser->version != 0;
        parser->version = version;
    }
    cursor_take(bytes, added);
    parser->offset += added;
    return status;
}

/* The size is only a claim, so a large block's memory grows as its bytes come. */
static enum block_status take_body(struct block_parser *parser, struct cursor *bytes)
{
    struct block *block = &parser->block;
    size_t added = min_u64(bytes->left, parser->body_size - block->body.left);
    size_t size = block->body.left + added;

    if (parser->body_size > MAX_BLOCK_BYTES)
        return BLOCK_DAMAGED;
    if (!block->memory || size > parser->capacity) {
        void *memory;

        parser->capacity = min_u64(parser->body_size, max_u64(2 * size, TRUSTED_BYTES));
        memory = realloc(block->memory, parser->capacity + 1);
        if (!memory)
            return BLOCK_NO_MEMORY;
        block->memory = memory;
    }
    if (bytes->at == (uint8_t *)block->memory + block->body.left)
        cursor_take(bytes, added);
    else if (added)
        cursor_copy(bytes, (uint8_t *)block->memory + block->body.left, added);
    block->body = cursor_over(block->memory, size);
    parser->offset += added;
    return size < parser->body_size ? BLOCK_CUT : BLOCK_OK;
}

static enum block_status take_end_tag(struct block_parser *parser, struct cursor *bytes)
{
    if (parser->version >= NEWEST_VERSION || parser->block.kind == BLOCK_END)
        return BLOCK_OK;
    if (!bytes->left)
        return BLOCK_CUT;
    parser->offset++;
    return cursor_u8(bytes) == TAG_END ? BLOCK_OK : BLOCK_DAMAGED;
}

enum block_status blocks_take(struct block_parser *parser, struct cursor *bytes, struct block *block)
{
    enum block_status status = BLOCK_OK;

    while (!status && !parser->in_body) {
        parser->block_offset = parser->offset - parser->head_size;
        status = take_head(parser, bytes);
    }
    status = status ?: take_body(parser, bytes) ?: take_end_tag(parser, bytes);
    if (status)
        return status;
    *block = parser->block;
    parser->block.memory = NULL;
    parser->in_body = false;
    return BLOCK_OK;
}

struct iovec blocks_room(const struct block_parser *parser)
{
    const struct block *block = &parser->block;

    if (!block->memory)
        return (struct iovec){0};
    return (struct iovec){(uint8_t *)block->memory + block->body.left, parser->capacity - block->body.left};
}

enum block_status blocks_status_at_end(const struct block_parser *parser)
{
    struct cursor head = cursor_over(parser->head, parser->head_size);

    return parser->version || take_text(&head, NETTRACE_MAGIC) ? BLOCK_CUT : BLOCK_FOREIGN;
}

void blocks_free(struct block_parser *parser)
{
    free(parser->block.memory);
}
