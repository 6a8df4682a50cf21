#include "session/order.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/util.h"

struct held_batch {
    struct batch header;
    size_t records_held;
    uint8_t records[];
};

struct held_record {
    uint64_t time_ns;
    uint64_t arrival; /* keeps records of equal time in the order of their thread */
    const struct record *record;
    struct held_batch *batch;
};

static bool before(const struct held_record *a, const struct held_record *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

static void push(struct order *order, struct held_record held)
{
    size_t at = order->count++;

    for (; at && before(&held, &order->heap[(at - 1) / 2]); at = (at - 1) / 2)
        order->heap[at] = order->heap[(at - 1) / 2];
    order->heap[at] = held;
    order->held_bytes += sizeof(held);
}

static struct held_record pop(struct order *order)
{
    struct held_record first = order->heap[0];
    struct held_record last = order->heap[--order->count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < order->count; at = child) {
        child += child + 1 < order->count && before(&order->heap[child + 1], &order->heap[child]);
        if (!before(&order->heap[child], &last))
            break;
        order->heap[at] = order->heap[child];
    }
    order->heap[at] = last;
    order->held_bytes -= sizeof(first);
    return first;
}

static void let_go(struct order *order, struct held_batch *batch)
{
    if (--batch->records_held)
        return;
    order->held_bytes -= batch->header.size;
    free(batch);
}

static int release_oldest(struct order *order)
{
    struct held_record held = pop(order);
    const struct record *record = held.record;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a batch is freed only with its last record */
    struct batch header = held.batch->header;
    struct event_type type =
        event_type_of(header.provider, record->id, record->version, header.level, header.keywords);
    struct cursor body = cursor_over(record + 1, record->frames * sizeof(uint64_t) + record->payload_size);
    struct event event = {.type = &type, .pid = order->pid, .tid = record->tid};
    int result;

    /* Only a record that was overtaken at the limit of memory has its time moved. */
    order->released_ns = max_u64(order->released_ns, held.time_ns);
    event.time_ns = order->released_ns + order->clock_shift_ns;
    event.stack = cursor_slice(&body, record->frames * sizeof(uint64_t));
    event.payload = (struct payload){body, sizeof(uint64_t)};
    result = order->sink->take(order->sink->context, &event);
    let_go(order, held.batch);
    return result;
}

/* Returns how many of the batch's records were well formed. */
static uint32_t hold_records(struct order *order, struct held_batch *batch, size_t size)
{
    struct cursor records = cursor_over(batch->records, size);
    uint32_t count = 0;

    for (; count < batch->header.count; count++) {
        const struct record *record = (const struct record *)cursor_take(&records, sizeof(*record));

        if (record)
            cursor_take(&records, record_size(record->frames, record->payload_size) - sizeof(*record));
        if (!record || records.failed || !array_reserve(order->heap, order->capacity, order->count + 1))
            break;
        if (record->time_ns < order->start_ns) {
            order->too_early++;
            continue;
        }
        push(order, (struct held_record){record->time_ns, order->arrivals++, record, batch});
        batch->records_held++;
    }
    return count;
}

int order_add(struct order *order, struct cursor bytes)
{
    struct held_batch *batch = NULL;
    struct batch header;
    struct cursor records;
    int result = 0;

    cursor_copy(&bytes, &header, sizeof(header));
    records = cursor_slice(&bytes, header.size - sizeof(header));
    if (!records.failed && header.provider < PROVIDER_COUNT)
        batch = malloc(sizeof(*batch) + records.left);
    if (!batch) {
        order->unusable += header.count;
        return 0;
    }
    *batch = (struct held_batch){.header = header, .records_held = 1};
    memcpy(batch->records, records.at, records.left);
    order->held_bytes += header.size;
    order->unusable += header.count - hold_records(order, batch, records.left);
    let_go(order, batch);
    while (!result && order->held_bytes > ORDER_MAX_HELD_BYTES)
        result = release_oldest(order);
    return result;
}

int order_release(struct order *order, uint64_t watermark_ns)
{
    int result = 0;

    while (!result && order->count && (order->heap[0].time_ns < watermark_ns || watermark_ns == UINT64_MAX))
        result = release_oldest(order);
    return result;
}

void order_free(struct order *order)
{
    while (order->count)
        let_go(order, order->heap[--order->count].batch);
    free(order->heap);
}
