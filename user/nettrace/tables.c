#include "nettrace/tables.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"
#include "nettrace/rows.h"

/* Roughly what a map spends on an entry. */
#define ENTRY_BYTES 128

enum thread_info {
    THREAD_NAME = 1,
    THREAD_PID = 2,
    THREAD_TID = 3,
    THREAD_PAIR = 4,
};

enum label_kind {
    LABEL_ACTIVITY = 1,
    LABEL_RELATED_ACTIVITY = 2,
    LABEL_TRACE = 3,
    LABEL_SPAN = 4,
    LABEL_TEXT = 5,
    LABEL_NUMBER = 6,
    LABEL_OPCODE = 7,
    LABEL_KEYWORDS = 8,
    LABEL_LEVEL = 9,
    LABEL_VERSION = 10,
    LABEL_IS_LAST = 0x80,
};
#define HAS(kind) (1U << ((kind)-LABEL_KEYWORDS))

static uint64_t read_start_time(struct cursor *body)
{
    struct tm time = {.tm_year = cursor_u16(body) - 1900};

    time.tm_mon = cursor_u16(body) - 1;
    cursor_u16(body); /* day of the week */
    time.tm_mday = cursor_u16(body);
    time.tm_hour = cursor_u16(body);
    time.tm_min = cursor_u16(body);
    time.tm_sec = cursor_u16(body);
    return (uint64_t)(time.tm_year < 70 ? 0 : timegm(&time)) * NS_PER_S + cursor_u16(body) * NS_PER_MS;
}

/* Among the pairs of a version 6 header. */
static uint32_t find_number(struct cursor *body, const char *name)
{
    uint32_t number = 0;

    for (uint32_t count = cursor_u32(body); count && !body->failed; count--) {
        struct cursor key = counted_string(body);
        struct cursor value = counted_string(body);
        char digits[16] = "";

        if (key.left == strlen(name) && !memcmp(key.at, name, key.left)) {
            cursor_copy(&value, digits, min_u64(value.left, sizeof(digits) - 1));
            number = (uint32_t)strtoul(digits, NULL, 10);
        }
    }
    return number;
}

int trace_header_read(struct trace_header *header, struct cursor body, uint32_t version)
{
    struct cursor pairs;

    header->start_ns = read_start_time(&body);
    header->start_ticks = cursor_u64(&body);
    header->ticks_per_second = cursor_u64(&body);
    header->pointer_size = cursor_u32(&body);
    pairs = body;
    header->pid = version < 6 ? cursor_u32(&body) : find_number(&body, "ProcessId");
    header->cpus = version < 6 ? cursor_u32(&body) : find_number(&pairs, "HardwareThreadCount");
    if (body.failed || !header->ticks_per_second || (header->pointer_size != 4 && header->pointer_size != 8))
        return -EBADMSG;
    return 0;
}

int tables_add_stacks(struct tables *tables, void *memory, struct cursor body)
{
    uint32_t id = cursor_u32(&body);
    uint32_t count = cursor_u32(&body);

    if (!arena_keep(&tables->arena, memory, body.left))
        return -ENOMEM;
    for (; count && !body.failed; count--, id++) {
        struct cursor frames = cursor_slice(&body, cursor_u32(&body));
        struct cursor *stack = frames.left ? map_get(&tables->stacks, id, sizeof(*stack)) : &frames;

        if (!stack)
            return -ENOMEM;
        *stack = frames;
    }
    return body.failed ? -EBADMSG : 0;
}

struct file_thread *tables_thread(struct tables *tables, uint64_t index, uint32_t default_pid)
{
    struct file_thread *thread = map_find(&tables->threads, index);

    if (!thread && (thread = map_get(&tables->threads, index, sizeof(*thread))))
        *thread = (struct file_thread){.tid = index, .pid = default_pid};
    return thread;
}

static void read_thread(struct cursor row, struct file_thread *thread)
{
    while (row.left) {
        uint8_t kind = cursor_u8(&row);

        if (kind == THREAD_PID)
            thread->pid = (uint32_t)cursor_varint(&row);
        else if (kind == THREAD_TID)
            thread->tid = cursor_varint(&row);
        else if (kind == THREAD_NAME || kind == THREAD_PAIR)
            for (int strings = 1 + (kind == THREAD_PAIR); strings; strings--)
                counted_string(&row);
        else
            return;
    }
}

int tables_add_threads(struct tables *tables, struct cursor body, uint32_t default_pid)
{
    while (body.left) {
        struct cursor row = cursor_slice(&body, cursor_u16(&body));
        struct file_thread *thread = tables_thread(tables, cursor_varint(&row), default_pid);

        if (!thread)
            return -ENOMEM;
        read_thread(row, thread);
    }
    return body.failed ? -EBADMSG : 0;
}

/* Returns whether more labels follow in this list. */
static bool read_label(struct cursor *body, struct labels *labels)
{
    uint8_t byte = cursor_u8(body);
    enum label_kind kind = byte & ~LABEL_IS_LAST;

    switch (kind) {
    case LABEL_ACTIVITY:
    case LABEL_RELATED_ACTIVITY:
    case LABEL_TRACE:
        cursor_take(body, GUID_BYTES);
        break;
    case LABEL_SPAN:
    case LABEL_OPCODE:
        cursor_take(body, kind == LABEL_SPAN ? sizeof(uint64_t) : 1);
        break;
    case LABEL_TEXT:
        counted_string(body);
        counted_string(body);
        break;
    case LABEL_NUMBER:
        counted_string(body);
        cursor_varint(body);
        break;
    case LABEL_KEYWORDS:
        labels->keywords = cursor_u64(body);
        labels->present |= HAS(kind);
        break;
    case LABEL_LEVEL:
    case LABEL_VERSION:
        *(kind == LABEL_LEVEL ? &labels->level : &labels->version) = cursor_u8(body);
        labels->present |= HAS(kind);
        break;
    default:
        cursor_take(body, SIZE_MAX);
    }
    return !(byte & LABEL_IS_LAST) && !body->failed;
}

int tables_add_labels(struct tables *tables, struct cursor body)
{
    uint32_t id = cursor_u32(&body);

    for (uint32_t count = cursor_u32(&body); count && !body.failed; count--, id++) {
        struct labels labels = {0};
        struct labels *kept = &labels;

        while (read_label(&body, &labels))
            ;
        if (labels.present && !(kept = map_get(&tables->labels, id, sizeof(*kept))))
            return -ENOMEM;
        *kept = labels;
    }
    return body.failed ? -EBADMSG : 0;
}

const struct event_type *tables_relabel(struct tables *tables, uint32_t labels_id,
                                        const struct event_type *type)
{
    const struct labels *labels = map_find(&tables->labels, labels_id);
    const uint64_t key[] = {labels_id, (uintptr_t)type};
    struct event_type *changed;

    if (!labels)
        return type;
    changed = map_get_key(&tables->labels, key, sizeof(key), sizeof(*changed));
    if (!changed)
        return NULL;
    *changed = *type;
    if (labels->present & HAS(LABEL_KEYWORDS))
        changed->keywords = labels->keywords;
    if (labels->present & HAS(LABEL_LEVEL))
        changed->level = labels->level;
    if (labels->present & HAS(LABEL_VERSION))
        changed->version = labels->version;
    return changed;
}

size_t tables_bytes(const struct tables *tables)
{
    return tables->arena.bytes + ENTRY_BYTES * (map_count(&tables->threads) + map_count(&tables->stacks) +
                                                map_count(&tables->labels));
}

void tables_end_region(struct tables *tables)
{
    map_clear(&tables->stacks, NULL);
    map_clear(&tables->labels, NULL);
    arena_free(&tables->arena);
}

void tables_free(struct tables *tables)
{
    tables_end_region(tables);
    map_clear(&tables->threads, NULL);
}
