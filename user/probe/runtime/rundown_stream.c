#include "probe/runtime/rundown_stream.h"

#include "base/scope.h"
#include "clr/payloads.h"
#include "nettrace/blocks.h"

#define MAX_EVENT_TYPES 64
#define PIECE_BYTES ((size_t)64 * 1024)
/* About what the runtime's buffer holds beside an event's payload. */
#define EVENT_OVERHEAD_BYTES 128

struct reading {
    void (*visit)(void *context, const struct rundown_event *event);
    void *context;
    struct {
        bool wanted;
        struct rundown_event event;
    } types[MAX_EVENT_TYPES];
    uint64_t thread; /* that numbered the last event */
    uint32_t sequence;
    bool saw_module;
    bool saw_end;
    bool has_hole;
    uint64_t bytes;
};

static void note_type(struct reading *reading, struct cursor bytes)
{
    static const char *const names[] = PROVIDER_NAMES();
    struct metadata_head head = metadata_head_read(&bytes);

    if (head.metadata_id >= MAX_EVENT_TYPES) {
        reading->has_hole = true;
        return;
    }
    reading->types[head.metadata_id].wanted = utf16_is(head.provider, names[PROVIDER_RUNDOWN]);
    reading->types[head.metadata_id].event = (struct rundown_event){(uint16_t)head.id, (uint8_t)head.version,
                                                                    (uint8_t)head.level, head.keywords, NULL};
}

static void take_event(struct reading *reading, struct rundown_event event, const struct row *row)
{
    reading->has_hole |= row->capture_thread == reading->thread && row->sequence != reading->sequence + 1;
    reading->thread = row->capture_thread;
    reading->sequence = row->sequence;
    reading->saw_module |= EVENT_KEY(PROVIDER_RUNDOWN, event.id) == EVENT_ModuleDCEnd;
    reading->saw_end |= EVENT_KEY(PROVIDER_RUNDOWN, event.id) == EVENT_DCEndComplete;
    reading->bytes += row->payload_size + EVENT_OVERHEAD_BYTES;
    event.row = row;
    reading->visit(reading->context, &event);
}

static void read_rows(struct reading *reading, const struct block *block, uint32_t version)
{
    struct rows rows = rows_of(block->body, version);

    while (rows_next(&rows)) {
        const struct row *row = &rows.row;

        if (block->kind == BLOCK_METADATA)
            note_type(reading, cursor_over(row->payload, row->payload_size));
        else if (row->metadata_id < MAX_EVENT_TYPES && reading->types[row->metadata_id].wanted)
            take_event(reading, reading->types[row->metadata_id].event, row);
        else
            reading->thread = 0;
    }
    reading->has_hole |= rows.bytes.failed;
}

/* Returns BLOCK_OK at the stream's end. */
static enum block_status read_blocks(struct reading *reading, struct block_parser *parser,
                                     struct cursor bytes)
{
    enum block_status status;
    struct block block;

    do {
        status = blocks_take(parser, &bytes, &block);
        if (status)
            return status;
        if (block.kind == BLOCK_METADATA || block.kind == BLOCK_EVENTS)
            read_rows(reading, &block, parser->version);
        free(block.memory);
    } while (block.kind != BLOCK_END);
    return BLOCK_OK;
}

static enum block_status read_stream(struct reading *reading, int fd)
{
    SCOPED_MEMORY uint8_t *piece = malloc(PIECE_BYTES);
    struct block_parser parser = {0};
    enum block_status status = BLOCK_CUT;
    ssize_t size;

    while (piece && status == BLOCK_CUT && (size = TEMP_FAILURE_RETRY(read(fd, piece, PIECE_BYTES))) > 0)
        status = read_blocks(reading, &parser, cursor_over(piece, (size_t)size));
    blocks_free(&parser);
    return status;
}

enum job_outcome rundown_stream_read(struct rundown_request wanted,
                                     void (*visit)(void *context, const struct rundown_event *event),
                                     void *context)
{
    struct reading reading = {.visit = visit, .context = context};
    struct self_session session;
    enum block_status status;

    if (!self_session_open(&session, wanted))
        return JOB_REFUSED;
    status = read_stream(&reading, session.stream);
    self_session_close(&session);
    if (!status && !reading.has_hole && reading.saw_module && reading.saw_end)
        return JOB_COMPLETE;
    /* The runtime does not say why it dropped events, but a buffer that ran over has given much of its size.
     */
    return !status && reading.bytes >> 20 >= wanted.buffer_megabytes / 2 ? JOB_NO_ROOM : JOB_INCOMPLETE;
}
