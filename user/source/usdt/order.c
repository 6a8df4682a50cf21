#include "source/usdt/order.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

struct held_batch {
    struct batch header;
    size_t records_held;
    uint8_t records[];
};

static void drop_reference(struct order *order, struct held_batch *batch)
{
    if (--batch->records_held)
        return;
    order->held_bytes -= batch->header.size;
    free(batch);
}

static int release_oldest(struct order *order)
{
    struct timed held = time_heap_pop(&order->heap);
    const struct record *record = held.item;
    struct batch header = ((struct held_batch *)held.owner)->header;
    struct event_type type =
        event_type_of(header.provider, record->id, record->version, header.level, header.keywords);
    struct cursor body = cursor_over(record + 1, record->frames * sizeof(uint64_t) + record->payload_size);
    struct event event = {.type = &type, .pid = order->pid, .tid = record->tid};
    int result;

    order->released_ns = held.time;
    event.time_ns = order->released_ns + order->clock_shift_ns;
    event.stack = cursor_slice(&body, record->frames * sizeof(uint64_t));
    event.payload = (struct payload){body, sizeof(uint64_t)};
    result = order->sink->take(order->sink->context, &event);
    order->held_bytes -= sizeof(held);
    drop_reference(order, held.owner);
    return result;
}

static int release_past_limit(struct order *order)
{
    int result = 0;

    while (!result && order->held_bytes > ORDER_MAX_HELD_BYTES + order->more_bytes)
        result = release_oldest(order);
    return result;
}

static bool is_library_event(uint16_t id)
{
    return id >= FIRST_LIBRARY_EVENT && event_type_of(PROVIDER_GCTRACE, id, 0, 0, 0).name;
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
        if (!record || records.failed)
            break;
        if (batch->header.provider == PROVIDER_GCTRACE && !is_library_event(record->id)) {
            order->unusable++;
            continue;
        }
        if (record->time_ns < order->released_ns) {
            ++*(record->time_ns < order->start_ns ? &order->too_early : &order->unusable);
            continue;
        }
        if (!time_heap_push(&order->heap, record->time_ns, record, batch))
            break;
        order->held_bytes += sizeof(struct timed);
        batch->records_held++;
    }
    return count;
}

int order_add(struct order *order, struct cursor bytes)
{
    struct held_batch *batch = NULL;
    struct batch header;
    struct cursor records;

    cursor_copy(&bytes, &header, sizeof(header));
    records = cursor_slice(&bytes, header.size - sizeof(header));
    if (!records.failed && header.provider <= PROVIDER_GCTRACE)
        batch = malloc(sizeof(*batch) + records.left);
    if (!batch) {
        order->unusable += header.count;
        return 0;
    }
    *batch = (struct held_batch){.header = header, .records_held = 1};
    memcpy(batch->records, records.at, records.left);
    order->held_bytes += header.size;
    order->unusable += header.count - hold_records(order, batch, records.left);
    drop_reference(order, batch);
    return release_past_limit(order);
}

static int hold_own(void *context, const struct event *event)
{
    struct order *order = context;
    struct cursor payload = event->payload.bytes;
    struct record record = {
        .tid = (uint32_t)event->tid, .payload_size = (uint32_t)payload.left, .id = (uint16_t)event->type->id};
    size_t size = record_size(0, record.payload_size);
    struct held_batch *batch = calloc(1, sizeof(*batch) + size);

    if (!batch ||
        !time_heap_push(&order->heap, max_u64(event->time_ns, order->released_ns), batch->records, batch)) {
        free(batch);
        return -ENOMEM;
    }
    *batch = (struct held_batch){
        {.provider = PROVIDER_GCTRACE, .level = (uint8_t)event->type->level, .size = (uint32_t)size}, 1};
    memcpy(mempcpy(batch->records, &record, sizeof(record)), payload.at, payload.left);
    order->held_bytes += size + sizeof(struct timed);
    return release_past_limit(order);
}

struct event_sink order_own_sink(struct order *order)
{
    return (struct event_sink){hold_own, order};
}

int order_release(struct order *order, uint64_t watermark_ns)
{
    int result = 0;

    while (!result && order->heap.count &&
           (order->heap.entries[0].time < watermark_ns || watermark_ns == UINT64_MAX))
        result = release_oldest(order);
    return result;
}

void order_free(struct order *order)
{
    while (order->heap.count)
        drop_reference(order, time_heap_pop(&order->heap).owner);
    free(order->heap.entries);
}
