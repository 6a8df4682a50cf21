#include "source/usdt/native_records.h"

#include "gctrace/native.h"

bool native_record_is_of_mapping(struct cursor bytes)
{
    struct native_record record;

    cursor_copy(&bytes, &record, sizeof(record));
    return record.news == NATIVE_UNMAPPED ||
           (record.news == NATIVE_ALLOCATED && record.function == NATIVE_MMAP);
}

int native_record_emit(struct event_origin origin, struct cursor bytes, bool samples_mappings)
{
    struct buffer payload = {0};
    struct native_record record;

    cursor_copy(&bytes, &record, sizeof(record));
    origin.time_ns += record.time_ns;
    origin.tid = record.tid;
    switch (record.news) {
    case NATIVE_ALLOCATED:
        cursor_take(&bytes, record.allocated.sp % STACK_PAGE_BYTES);
        buffer_add(&payload, &record, sizeof(record));
        buffer_add(&payload, bytes.at, bytes.left);
        return emit_event(origin, EVENT_STACK_COPY, &payload);
    case NATIVE_FREED:
        buffer_u32(&payload, record.id);
        buffer_u64(&payload, record.address);
        return emit_event(origin, EVENT_NativeFree, &payload);
    case NATIVE_UNMAPPED:
        buffer_u64(&payload, record.address);
        buffer_u64(&payload, record.size);
        buffer_u64(&payload, record.unmapped.new_address);
        buffer_u64(&payload, record.unmapped.new_size);
        return emit_event(origin, EVENT_NativeUnmap, &payload);
    case NATIVE_STATUS:
        buffer_u32(&payload, record.status.libraries);
        buffer_u32(&payload, record.status.unhooked);
        buffer_u32(&payload, samples_mappings);
        buffer_u64(&payload, record.address);
        return emit_event(origin, EVENT_NativeSampling, &payload);
    default:
        return 0;
    }
}
