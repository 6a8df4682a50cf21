#include "nettrace/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/util.h"
#include "nettrace/blocks.h"
#include "nettrace/identify.h"
#include "nettrace/merge.h"
#include "nettrace/metadata.h"
#include "nettrace/rows.h"
#include "nettrace/tables.h"

#define FLUSH_THREADS 0x1
#define FLUSH_METADATA 0x2
#define KNOWN_TYPES 32
#define MAX_BLOCK_EVENTS (4 * 1024 * 1024)

struct reader {
    struct block_parser parser;
    enum block_status status; /* of the last block that was tried */
    int failure;
    struct trace_header header;
    struct metadata metadata;
    struct tables tables;
    struct merge merge;
    size_t events_in_last_block;
};

/* How many events a thread has numbered without their reaching the file, if `last` is its latest number. */
static uint32_t advance(const struct reader *reader, struct file_thread *thread, uint32_t last)
{
    uint32_t missing = last - thread->sequence;

    /* A number that goes back is that of a new thread with an old one's id. */
    if (thread->numbered && missing > INT32_MAX)
        return 0;
    /* Version 6 may describe a thread anew at any point of its numbering. */
    if (!thread->numbered && (reader->parser.version >= 6 || missing > INT32_MAX))
        missing = 0;
    thread->numbered = true;
    thread->sequence = last;
    return missing;
}

/* What consecutive rows mostly have in common, and what it was found to mean. */
struct row_context {
    struct row row;
    const struct event_type *type;
    struct file_thread *thread;
    struct file_thread *capture_thread;
    const struct cursor *stack;
    struct known_type {
        uint32_t id;
        const struct event_type *type;
    } types[KNOWN_TYPES]; /* by the low bits of their ids */
};

static int resolve(struct reader *reader, const struct row *row, struct row_context *known)
{
    bool first = !known->type;

    if (first || row->metadata_id != known->row.metadata_id || row->labels_id != known->row.labels_id) {
        struct known_type *seen = &known->types[row->metadata_id % KNOWN_TYPES];

        if (!seen->type || seen->id != row->metadata_id)
            *seen = (struct known_type){row->metadata_id, metadata_find(&reader->metadata, row->metadata_id)};
        known->type = seen->type;
        if (!known->type)
            return -EBADMSG;
        if (row->labels_id)
            known->type = tables_relabel(&reader->tables, row->labels_id, known->type);
    }
    if (first || row->thread != known->row.thread)
        known->thread = tables_thread(&reader->tables, row->thread, reader->header.pid);
    if (first || row->capture_thread != known->row.capture_thread)
        known->capture_thread = tables_thread(&reader->tables, row->capture_thread, reader->header.pid);
    if (row->stack_id != known->row.stack_id)
        known->stack = map_find(&reader->tables.stacks, row->stack_id);
    known->row = *row;
    return known->type && known->thread && known->capture_thread ? 0 : -ENOMEM;
}

static int read_events(struct reader *reader, struct block *block)
{
    struct rows rows = rows_of(block->body, reader->parser.version);
    struct row_context known = {0};
    struct held_event *events = NULL;
    size_t capacity = 0;
    size_t count = 0;
    uint64_t sorted_ns = 0;
    int result = array_reserve(events, capacity, min_u64(reader->events_in_last_block, block->body.left / 8))
                     ? 0
                     : -ENOMEM;

    while (!result && rows_next(&rows)) {
        const struct row *row = &rows.row;

        if (count == MAX_BLOCK_EVENTS)
            result = -EBADMSG;
        else
            result = array_reserve(events, capacity, count + 1) ? resolve(reader, row, &known) : -ENOMEM;
        if (result)
            break;
        events[count] = (struct held_event){
            .type = known.type,
            .time_ns = trace_time_ns(&reader->header, row->timestamp),
            .tid = known.thread->tid,
            .payload = row->payload,
            .stack = known.stack,
            .payload_size = row->payload_size,
            .pid = known.thread->pid,
            .lost_before = advance(reader, known.capture_thread, row->sequence - 1),
            .lost_by_any = !known.capture_thread->pid,
        };
        known.capture_thread->sequence = row->sequence;
        if (row->sorted)
            sorted_ns = events[count].time_ns;
        count++;
    }
    if (result || rows.bytes.failed) {
        free(events);
        return result ? result : -EBADMSG;
    }
    reader->events_in_last_block = count;
    result = merge_add(&reader->merge, events, count, block->memory, block->body.left);
    block->memory = NULL;
    return result ? result : merge_release(&reader->merge, sorted_ns);
}

/* Reads how far a thread has numbered its events, and counts those that never came. */
static int read_thread_progress(struct reader *reader, struct cursor *body, bool remove)
{
    bool old = reader->parser.version < 6;
    uint64_t index = old ? cursor_u64(body) : cursor_varint(body);
    uint32_t sequence = old ? cursor_u32(body) : (uint32_t)cursor_varint(body);
    struct file_thread *thread =
        body->failed ? NULL : tables_thread(&reader->tables, index, reader->header.pid);
    uint32_t missing;
    int result;

    if (!thread)
        return body->failed ? -EBADMSG : -ENOMEM;
    /* collect-linux numbers all events as thread 0's, from 1 after each sequence point; there may be none. */
    thread->numbered |= !index && !thread->pid;
    missing = advance(reader, thread, sequence);
    result = missing ? merge_lost(&reader->merge, thread->pid, missing) : 0;
    if (remove)
        map_remove(&reader->tables.threads, thread);
    return result;
}

static int read_sequence_point(struct reader *reader, struct cursor body)
{
    int result = merge_release(&reader->merge, UINT64_MAX);
    uint32_t flags;

    cursor_u64(&body); /* timestamp */
    flags = reader->parser.version < 6 ? 0 : cursor_u32(&body);
    for (uint32_t count = cursor_u32(&body); count && !result; count--)
        result = read_thread_progress(reader, &body, false);
    if (result || body.failed)
        return result ? result : -EBADMSG;
    tables_end_region(&reader->tables);
    if (flags & FLUSH_THREADS)
        map_clear(&reader->tables.threads, NULL);
    if (flags & FLUSH_METADATA)
        metadata_free(&reader->metadata);
    return 0;
}

static int read_block(struct reader *reader, struct block *block)
{
    struct cursor body = block->body;
    void *memory = block->memory;
    int result = 0;

    if ((block->kind == BLOCK_TRACE) == (reader->merge.pointer_size != 0))
        return -EBADMSG; /* it comes first, and once */
    switch (block->kind) {
    case BLOCK_TRACE:
        result = trace_header_read(&reader->header, body, reader->parser.version);
        reader->merge.pointer_size = result ? 0 : reader->header.pointer_size;
        reader->merge.cpus = reader->header.cpus;
        reader->merge.start_ns = reader->header.start_ns;
        return result;
    case BLOCK_EVENTS:
        return read_events(reader, block);
    case BLOCK_METADATA:
        return metadata_add_block(&reader->metadata, body, reader->parser.version);
    case BLOCK_SEQUENCE_POINT:
        return read_sequence_point(reader, body);
    case BLOCK_STACKS:
        block->memory = NULL;
        return tables_add_stacks(&reader->tables, memory, body);
    case BLOCK_THREADS:
        return tables_add_threads(&reader->tables, body, reader->header.pid);
    case BLOCK_REMOVE_THREADS:
        while (body.left && !result)
            result = read_thread_progress(reader, &body, true);
        return result;
    case BLOCK_LABELS:
        return tables_add_labels(&reader->tables, body);
    default:
        return 0;
    }
}

struct reader *reader_new(const struct event_sink *sink)
{
    struct reader *reader = malloc(sizeof(*reader));

    if (reader)
        *reader = (struct reader){.status = BLOCK_CUT, .merge.sink = sink};
    return reader;
}

struct iovec reader_room(const struct reader *reader)
{
    return blocks_room(&reader->parser);
}

bool reader_take(struct reader *reader, struct cursor bytes)
{
    struct block block;

    while (!(reader->status = blocks_take(&reader->parser, &bytes, &block))) {
        int result = read_block(reader, &block);

        free(block.memory);
        if (!result && tables_bytes(&reader->tables) + reader->metadata.arena.bytes > MAX_TABLE_BYTES)
            result = -E2BIG;
        if (result == -EBADMSG)
            reader->status = BLOCK_DAMAGED;
        else
            reader->failure = result;
        if (result || block.kind == BLOCK_END)
            break;
    }
    return reader->status == BLOCK_CUT;
}

bool reader_release(struct reader *reader)
{
    reader->failure = reader->failure ?: merge_release(&reader->merge, UINT64_MAX);
    return !reader->failure;
}

static int refuse(const struct reader *reader, enum block_status status, const char *name,
                  struct error *error)
{
    switch (status) {
    case BLOCK_NO_MEMORY:
        return fail(error, ENOMEM, "cannot read %s: %s", name, strerror(ENOMEM));
    case BLOCK_FOREIGN:
        return fail(error, EINVAL, "%s is %s", name,
                    identify_foreign(reader->parser.head, reader->parser.head_size));
    case BLOCK_TOO_NEW:
        return fail(error, ENOTSUP,
                    "%s is of a nettrace version after 6, or its header is corrupt: get a newer gctrace",
                    name);
    case BLOCK_CUT:
        if (!reader->parser.offset)
            return fail(error, ENODATA, "%s is empty: the recording never began, or the copy failed", name);
        return fail(error, ENODATA,
                    "%s is incomplete: it stops within its header, at byte %" PRIu64
                    "; record or copy it again",
                    name, reader->parser.offset);
    default:
        return fail(error, EBADMSG,
                    "%s is corrupt: it starts as nettrace does, but its header is wrong; copy it again, in "
                    "binary mode",
                    name);
    }
}

int reader_finish(struct reader *reader, const char *name, struct error *error)
{
    enum block_status status =
        reader->status == BLOCK_CUT ? blocks_status_at_end(&reader->parser) : reader->status;
    int result = reader->failure;

    if (!reader->merge.pointer_size || status == BLOCK_NO_MEMORY)
        return refuse(reader, status, name, error);
    if (!result)
        result = merge_release(&reader->merge, UINT64_MAX);
    if (!result && !reader->merge.latest)
        result = merge_meet(&reader->merge, reader->header.pid);
    if (!result)
        result = merge_finish(&reader->merge, !status);
    if (result == -E2BIG)
        return fail(error, E2BIG,
                    "%s has over %d processes, or over %zu MiB of stacks and types at once, which are the "
                    "limits: record less",
                    name, MAX_FILE_PROCESSES, MAX_TABLE_BYTES >> 20);
    if (result)
        return fail(error, -result, "cannot finish with %s: %s", name, strerror(-result));
    if (status == BLOCK_CUT)
        error_format(error,
                     "%s is incomplete: it stops at byte %" PRIu64
                     ", as when the recorder is killed, the disk fills or a copy is cut "
                     "short; all its complete blocks were read",
                     name, reader->parser.offset);
    else if (status)
        error_format(error,
                     "%s is corrupt in the block at byte %" PRIu64
                     ": only the blocks before it were read, so the result is incomplete; "
                     "copy the file again, in binary mode",
                     name, reader->parser.block_offset);
    if (!status)
        return READ_WHOLE;
    return status == BLOCK_CUT ? READ_CUT : READ_DAMAGED;
}

void reader_free(struct reader *reader)
{
    blocks_free(&reader->parser);
    merge_free(&reader->merge);
    tables_free(&reader->tables);
    metadata_free(&reader->metadata);
    free(reader);
}
