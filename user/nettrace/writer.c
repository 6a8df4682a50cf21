#include "nettrace/writer.h"

#include <errno.h>
#include <unistd.h>

#include "base/util.h"
#include "clr/layout.h"

#define BLOCK_TARGET_BYTES ((size_t)100 * 1024)
/* A reader holds the stacks since the last sequence point, and so does the writer. */
#define REGION_TARGET_BYTES ((uint64_t)4 * 1024 * 1024)
/* The events come already merged, so one made-up thread numbers them all. */
#define CAPTURE_THREAD 1

static void begin_object(struct buffer *out, enum block_kind kind)
{
    static const char *const names[] = OBJECT_NAMES;
    uint32_t version = kind == BLOCK_TRACE ? 4 : 2;

    buffer_add(out, (uint8_t[]){TAG_BEGIN, TAG_BEGIN, TAG_NULL}, 3);
    buffer_u32(out, version);
    buffer_u32(out, version); /* of the oldest reader */
    buffer_u32(out, (uint32_t)strlen(names[kind]));
    buffer_add(out, names[kind], strlen(names[kind]));
    buffer_u8(out, TAG_END);
}

/* Adds a block made of a header and a body, and empties the body. */
static void add_block(struct writer *writer, enum block_kind kind, const void *header, size_t header_size,
                      struct buffer *body)
{
    struct buffer *out = &writer->out;

    begin_object(out, kind);
    buffer_u32(out, (uint32_t)(header_size + body->size));
    buffer_add(out, "\0\0\0", -(writer->offset + out->size) % 4);
    buffer_add(out, header, header_size);
    buffer_add(out, body->bytes, body->size);
    buffer_u8(out, TAG_END);
    out->failed |= body->failed;
    body->size = 0;
}

static void add_row_block(struct writer *writer, enum block_kind kind, struct row_block *block)
{
    struct __attribute__((packed)) {
        uint16_t size;
        uint16_t flags;
        uint64_t first_ns;
        uint64_t last_ns;
    } header = {EVENT_BLOCK_HEADER_BYTES, EVENT_BLOCK_COMPRESSED, block->first_ns, block->last.timestamp};

    if (block->bytes.size || block->bytes.failed)
        add_block(writer, kind, &header, sizeof(header), &block->bytes);
    block->last = (struct row){0};
}

static void add_sequence_point(struct writer *writer)
{
    struct __attribute__((packed)) {
        uint64_t time_ns;
        uint32_t threads;
        uint64_t thread;
        uint32_t sequence;
    } point = {writer->last_ns, 1, CAPTURE_THREAD, writer->sequence};

    add_block(writer, BLOCK_SEQUENCE_POINT, &point, sizeof(point), &(struct buffer){0});
    map_clear(&writer->stacks, NULL);
    writer->region_offset = writer->offset;
}

static int write_out(struct writer *writer)
{
    struct cursor rest = cursor_over(writer->out.bytes, writer->out.size);

    if (writer->out.failed)
        return -ENOMEM;
    while (rest.left) {
        ssize_t written = write(writer->fd, rest.at, rest.left);
        int result = written < 0 ? -errno : 0;

        if (result == -EAGAIN && writer->await_room)
            result = writer->await_room(writer->fd);
        if (result)
            return result;
        cursor_take(&rest, written < 0 ? 0 : (size_t)written);
    }
    writer->offset += writer->out.size;
    writer->out.size = 0;
    return 0;
}

int writer_flush(struct writer *writer)
{
    const uint32_t stacks_header[] = {(uint32_t)map_count(&writer->stacks) - writer->new_stacks + 1,
                                      writer->new_stacks};

    add_row_block(writer, BLOCK_METADATA, &writer->metadata);
    if (writer->new_stacks)
        add_block(writer, BLOCK_STACKS, stacks_header, sizeof(stacks_header), &writer->stack_bytes);
    writer->new_stacks = 0;
    add_row_block(writer, BLOCK_EVENTS, &writer->events);
    if (writer->offset - writer->region_offset >= REGION_TARGET_BYTES)
        add_sequence_point(writer);
    return write_out(writer);
}

int writer_open(struct writer *writer, int fd, uint32_t pid, uint64_t start_ns)
{
    struct buffer *out = &writer->out;
    time_t seconds = (time_t)(start_ns / NS_PER_S);
    struct tm time;

    *writer = (struct writer){.fd = fd, .last_ns = start_ns};
    gmtime_r(&seconds, &time);
    buffer_add(out, NETTRACE_MAGIC, strlen(NETTRACE_MAGIC));
    buffer_u32(out, strlen(SERIALIZER_NAME));
    buffer_add(out, SERIALIZER_NAME, strlen(SERIALIZER_NAME));
    begin_object(out, BLOCK_TRACE);
    buffer_add(out,
               (uint16_t[]){time.tm_year + 1900, time.tm_mon + 1, time.tm_wday, time.tm_mday, time.tm_hour,
                            time.tm_min, time.tm_sec, start_ns % NS_PER_S / NS_PER_MS},
               8 * sizeof(uint16_t));
    /* Ticks are Unix nanoseconds, tied to the date at a whole millisecond, so a replay has the very same
     * times. */
    buffer_u64(out, start_ns - start_ns % NS_PER_MS);
    buffer_u64(out, NS_PER_S);
    buffer_u32(out, sizeof(uint64_t));
    buffer_u32(out, pid);
    buffer_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
    buffer_u32(out, NS_PER_MS); /* the interval of CPU samples, of which there are none */
    buffer_u8(out, TAG_END);
    return write_out(writer);
}

static void add_row(struct row_block *block, struct row row)
{
    struct buffer *bytes = &block->bytes;
    const struct row *last = &block->last;
    bool jumps = row.metadata_id && (row.sequence != last->sequence + 1 || !last->capture_thread);
    uint8_t flags = ROW_SORTED | (row.metadata_id != last->metadata_id ? ROW_METADATA : 0) |
                    (jumps ? ROW_SEQUENCE : 0) | (row.thread != last->thread ? ROW_THREAD : 0) |
                    (row.stack_id != last->stack_id ? ROW_STACK : 0) |
                    (row.payload_size != last->payload_size ? ROW_SIZE : 0);

    if (!bytes->size)
        block->first_ns = row.timestamp;
    buffer_u8(bytes, flags);
    if (flags & ROW_METADATA)
        buffer_varint(bytes, row.metadata_id);
    if (flags & ROW_SEQUENCE) {
        buffer_varint(bytes, row.sequence - last->sequence - 1);
        buffer_varint(bytes, row.capture_thread);
        buffer_varint(bytes, 0); /* processor */
    }
    if (flags & ROW_THREAD)
        buffer_varint(bytes, row.thread);
    if (flags & ROW_STACK)
        buffer_varint(bytes, row.stack_id);
    buffer_varint(bytes, row.timestamp - last->timestamp);
    if (flags & ROW_SIZE)
        buffer_varint(bytes, row.payload_size);
    buffer_add(bytes, row.payload, row.payload_size);
    block->last = row;
}

/* Readers know the runtime's events by id. gctrace's own describe themselves, and have only these kinds of
 * field. */
static void describe_fields(struct buffer *bytes, const struct layout *layout)
{
    buffer_u32(bytes, layout ? (uint32_t)layout->count : 0);
    for (size_t i = 0; layout && i < layout->count; i++) {
        enum field_kind kind = layout->fields[i].kind;

        if (kind == FIELD_STR)
            buffer_u32(bytes, TYPE_STRING);
        else
            buffer_u32(bytes, kind == FIELD_U32 || kind == FIELD_X32 ? TYPE_UINT32 : TYPE_UINT64);
        buffer_utf16(bytes, layout->fields[i].name);
    }
}

static void define_type(struct writer *writer, const struct event_type *type, uint32_t metadata_id)
{
    bool own = event_provider(type) == PROVIDER_GCTRACE;
    struct buffer bytes = {0};

    buffer_u32(&bytes, metadata_id);
    buffer_utf16(&bytes, type->provider_name);
    buffer_u32(&bytes, type->id);
    buffer_utf16(&bytes, own ? type->name : "");
    buffer_u64(&bytes, type->keywords);
    buffer_u32(&bytes, type->version);
    buffer_u32(&bytes, type->level);
    describe_fields(&bytes, own ? type->layout : NULL);
    add_row(&writer->metadata, (struct row){.timestamp = writer->last_ns,
                                            .payload = bytes.bytes,
                                            .payload_size = (uint32_t)bytes.size});
    writer->out.failed |= bytes.failed;
    buffer_free(&bytes);
}

/* Gives a key the next number, unless it has one. Returns whether it is new. */
static bool number(struct writer *writer, struct map *map, const void *key, size_t size, uint32_t *id)
{
    uint32_t *entry = map_get_key(map, key, size, sizeof(*entry));
    bool is_new = entry && !*entry;

    if (is_new)
        *entry = (uint32_t)map_count(map);
    writer->out.failed |= !entry;
    *id = entry ? *entry : 0;
    return is_new;
}

int writer_add(struct writer *writer, const struct event *event)
{
    const struct event_type *type = event->type;
    const uint64_t identity[] = {(uint64_t)type->key << 32 | type->version << 8 | type->level,
                                 type->keywords};
    struct payload payload = event->payload;
    struct row row = {
        .thread = event->tid,
        .capture_thread = CAPTURE_THREAD,
        .timestamp = writer->last_ns = max_u64(writer->last_ns, event->time_ns),
        .payload = payload.bytes.at,
        .payload_size = (uint32_t)payload.bytes.left,
    };

    /* Other readers see loss as a gap in the numbers. */
    if (type->key == EVENT_Lost)
        writer->sequence += (uint32_t)min_u64(clr_read_Lost(&payload).Count, INT32_MAX - 1);
    row.sequence = ++writer->sequence;
    if (number(writer, &writer->types, identity, sizeof(identity), &row.metadata_id))
        define_type(writer, type, row.metadata_id);
    if (event->stack.left &&
        number(writer, &writer->stacks, event->stack.at, event->stack.left, &row.stack_id)) {
        buffer_u32(&writer->stack_bytes, (uint32_t)event->stack.left);
        buffer_add(&writer->stack_bytes, event->stack.at, event->stack.left);
        writer->new_stacks++;
    }
    add_row(&writer->events, row);
    return writer->events.bytes.size + writer->stack_bytes.size >= BLOCK_TARGET_BYTES ? writer_flush(writer)
                                                                                      : 0;
}

int writer_finish(struct writer *writer)
{
    int result = writer_flush(writer);

    if (result)
        return result;
    add_sequence_point(writer);
    buffer_u8(&writer->out, TAG_NULL);
    return write_out(writer);
}

void writer_free(struct writer *writer)
{
    map_clear(&writer->types, NULL);
    map_clear(&writer->stacks, NULL);
    buffer_free(&writer->metadata.bytes);
    buffer_free(&writer->events.bytes);
    buffer_free(&writer->stack_bytes);
    buffer_free(&writer->out);
}

static int take_event(void *writer, const struct event *event)
{
    return writer_add(writer, event);
}

struct event_sink writer_sink(struct writer *writer)
{
    return (struct event_sink){take_event, writer};
}
