/* The rows of an event block, which before version 6 are also those of a metadata block. Inline, since a
 * large file has hundreds of millions; and like blocks.h, usable in the probe library. */
#pragma once

#include "base/cursor.h"
#include "nettrace/format.h"

#define GUID_BYTES 16

struct row {
    uint32_t metadata_id;
    uint32_t sequence;
    uint64_t thread; /* an id; in version 6, an index into the table of threads */
    uint64_t capture_thread;
    uint32_t stack_id;
    uint32_t labels_id;
    uint64_t timestamp;
    bool sorted; /* no later row of the stream is older */
    uint32_t payload_size;
    const uint8_t *payload;
};

struct rows {
    struct cursor bytes; /* has failed if the block is damaged */
    uint32_t version;
    bool compressed;
    struct row row;
};

static inline struct rows rows_of(struct cursor body, uint32_t version)
{
    struct cursor header = body;
    uint16_t header_size = cursor_u16(&header);
    struct rows rows = {
        .bytes = body, .version = version, .compressed = cursor_u16(&header) & EVENT_BLOCK_COMPRESSED};

    cursor_take(&rows.bytes, header_size < EVENT_BLOCK_HEADER_BYTES ? SIZE_MAX : header_size);
    return rows;
}

static inline void rows_read_compressed(struct rows *rows)
{
    struct cursor *bytes = &rows->bytes;
    struct row *row = &rows->row;
    uint8_t flags = cursor_u8(bytes);

    if (flags & ROW_METADATA)
        row->metadata_id = (uint32_t)cursor_varint(bytes);
    if (flags & ROW_SEQUENCE) {
        row->sequence += (uint32_t)cursor_varint(bytes);
        row->capture_thread = cursor_varint(bytes);
        cursor_varint(bytes); /* processor */
    }
    row->sequence++;
    if (flags & ROW_THREAD)
        row->thread = cursor_varint(bytes);
    if (flags & ROW_STACK)
        row->stack_id = (uint32_t)cursor_varint(bytes);
    row->timestamp += cursor_varint(bytes);
    if (rows->version < 6)
        cursor_take(bytes, (flags & ROW_ACTIVITY ? GUID_BYTES : 0) +
                               (flags & ROW_RELATED_ACTIVITY ? GUID_BYTES : 0));
    else if (flags & ROW_ACTIVITY)
        row->labels_id = (uint32_t)cursor_varint(bytes);
    row->sorted = flags & ROW_SORTED;
    if (flags & ROW_SIZE)
        row->payload_size = (uint32_t)cursor_varint(bytes);
    row->payload = cursor_take(bytes, row->payload_size);
}

static inline void rows_read_plain(struct rows *rows)
{
    uint32_t size = cursor_u32(&rows->bytes);
    struct cursor bytes = cursor_slice(&rows->bytes, size);
    struct row *row = &rows->row;

    row->metadata_id = cursor_u32(&bytes);
    row->sorted =
        !(row->metadata_id >> 31); /* as the runtime and TraceEvent have it; the specification is vague */
    row->metadata_id &= INT32_MAX;
    row->sequence = cursor_u32(&bytes);
    row->thread = cursor_u64(&bytes);
    row->capture_thread = cursor_u64(&bytes);
    cursor_u32(&bytes); /* processor */
    row->stack_id = cursor_u32(&bytes);
    row->timestamp = cursor_u64(&bytes);
    if (rows->version < 6)
        cursor_take(&bytes, 2 * GUID_BYTES);
    else
        row->labels_id = cursor_u32(&bytes);
    row->payload_size = cursor_u32(&bytes);
    row->payload = cursor_take(&bytes, row->payload_size);
    if (bytes.failed)
        rows->bytes = bytes;
    else if (rows->version < 6 && rows->bytes.left)
        cursor_take(&rows->bytes, -size % 4);
}

/* Reads the next row into rows->row. False at the end of the block, or at damage. */
static inline bool rows_next(struct rows *rows)
{
    if (!rows->bytes.left)
        return false;
    if (rows->compressed)
        rows_read_compressed(rows);
    else
        rows_read_plain(rows);
    return !rows->bytes.failed;
}

/* How a metadata row starts, before version 6. Its fields follow. */
struct metadata_head {
    uint32_t metadata_id;
    struct utf16 provider;
    uint32_t id;
    struct utf16 name;
    uint64_t keywords;
    uint32_t version;
    uint32_t level;
};

static inline struct metadata_head metadata_head_read(struct cursor *bytes)
{
    struct metadata_head head;

    head.metadata_id = cursor_u32(bytes);
    head.provider = cursor_utf16(bytes);
    head.id = cursor_u32(bytes);
    head.name = cursor_utf16(bytes);
    head.keywords = cursor_u64(bytes);
    head.version = cursor_u32(bytes);
    head.level = cursor_u32(bytes);
    return head;
}

/* A version 6 string: UTF-8 after its length. */
static inline struct cursor counted_string(struct cursor *bytes)
{
    return cursor_slice(bytes, cursor_varint(bytes));
}
