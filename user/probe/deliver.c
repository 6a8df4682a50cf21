#include "probe/deliver.h"

#include "base/util.h"
#include "probe/steering.h"

#define PROVIDER_BITS 7

static bool flag(atomic_bool *value)
{
    return atomic_load_explicit(value, memory_order_relaxed);
}

/* Only providers that a session names ever deliver, so the table stays small. */
static enum provider provider_of(struct probe *probe, uintptr_t handle)
{
    for (int i = 0; i < MAX_PROVIDER_HANDLES; i++) {
        uintptr_t entry = atomic_load_explicit(&probe->provider_handles[i], memory_order_relaxed);

        if (!entry) {
            enum provider provider = sessions_identify(&probe->sessions, handle);

            atomic_compare_exchange_strong(&probe->provider_handles[i], &entry, handle | provider);
            return provider;
        }
        if ((entry & ~(uintptr_t)PROVIDER_BITS) == handle)
            return entry & PROVIDER_BITS;
    }
    return sessions_identify(&probe->sessions, handle);
}

/* The events that managed code causes directly. The others come from the runtime's own threads or from inside
 * a pause, where a stack says nothing and would cost the most. */
static bool has_caller(uint32_t key)
{
    switch (key) {
    case EVENT_GCAllocationTick:
    case EVENT_AllocationSampled:
    case EVENT_GCSampledObjectAllocationHigh:
    case EVENT_GCSampledObjectAllocationLow:
    case EVENT_GCTriggered:
    case EVENT_SetGCHandle:
    case EVENT_DestroyGCHandle:
    case EVENT_IncreaseMemoryPressure:
    case EVENT_DecreaseMemoryPressure:
    case EVENT_ExceptionThrown:
    case EVENT_ContentionStart:
    case EVENT_ThreadCreating:
        return true;
    default:
        return false;
    }
}

/* A walk needs their keyword only for the generations' ranges. */
static bool is_movement(uint32_t key)
{
    return key == EVENT_GCBulkSurvivingObjectRanges || key == EVENT_GCBulkMovedObjectRanges;
}

/* Apart from its caller, so that only an event with a stack takes this much of the thread's own. */
__attribute__((noinline)) static void stage_with_stack(struct probe *probe, struct staging_key key,
                                                       struct record *record, const void *payload)
{
    uint64_t frames[RECORD_MAX_FRAMES];

    record->frames = (uint16_t)threads_walk_stack(&probe->threads, frames, RECORD_MAX_FRAMES);
    staging_add(&probe->staging, key, record, frames, payload);
}

static void stage_for_every_trace(struct probe *probe, uint32_t key, uint32_t tid, const void *payload,
                                  uint32_t size)
{
    struct record record = {.tid = tid, .payload_size = size, .id = (uint16_t)key};

    staging_add(&probe->staging, (struct staging_key){KEYWORD_GC, 0, PROVIDER_GCTRACE, LEVEL_INFORMATIONAL},
                &record, NULL, payload);
}

/* Says that a GC is not the program's own. */
static void stage_forced_gc(struct probe *probe, uint32_t tid, const struct payload *start)
{
    uint32_t number = FIELDS_IN(GCStart, start).Count;

    if (number == probe->forcing.number)
        stage_for_every_trace(probe, EVENT_ForcedGC, tid, &number, sizeof(number));
}

static void seek_cycle(struct probe *probe, const struct payload *payload)
{
    struct clr_GCAllocationTick tick = FIELDS_IN(GCAllocationTick, payload);

    if (tick_cycle_note(&probe->tick_cycle, &tick))
        steering_request(probe);
}

/* Flushing waits for the end of a pause, so that the pause is not made longer by it. A new module is told of
 * at once, so that the loader opens its image while the process lives. */
static void flush_at_boundary(struct probe *probe, uint32_t event_key)
{
    if (event_key == EVENT_GCSuspendEEEnd || event_key == EVENT_GCRestartEEEnd)
        atomic_store(&probe->paused, event_key == EVENT_GCSuspendEEEnd);
    if (flag(&probe->exiting))
        staging_flush(&probe->staging, MARK_EXITING);
    else if (event_key == EVENT_GCRestartEEEnd || (event_key == EVENT_GCHeapStats && !flag(&probe->paused)) ||
             (event_key == EVENT_ModuleLoad && flag(&probe->wants_stacks)))
        staging_flush(&probe->staging, 0);
}

void deliver(struct probe *probe, enum instance instance, const struct runtime_event *event)
{
    struct staging_key key = {.provider = provider_of(probe, event->provider_handle)};
    uint32_t event_key = EVENT_KEY(key.provider, event->id);
    struct cursor metadata = cursor_over(event->metadata, event->metadata_size);
    bool staged = flag(&probe->has_loaders);
    const struct payload *payload = &event->payload;
    struct record record;
    enum forcing_verdict verdict = STAGE_AS_USUAL;
    struct clr_CountedBytes counted;
    enum boundary boundary;
    bool at_boundary;

    if (key.provider >= PROVIDER_COUNT)
        return;
    cursor_u32(&metadata);   /* id */
    cursor_utf16(&metadata); /* name */
    key.keywords = cursor_u64(&metadata);
    cursor_u32(&metadata); /* version */
    key.level = (uint8_t)cursor_u32(&metadata);
    /* Where the two sessions overlap, the runtime delivers to both. */
    if (instance == INSTANCE_EXTRA && key.provider == PROVIDER_RUNTIME &&
        provider_passes(&GC_STATE, key.keywords, key.level) && flag(&probe->sessions.base_running))
        return;

    record = (struct record){
        .tid = threads_current_id(&probe->threads),
        .payload_size = (uint32_t)payload->bytes.left,
        .id = (uint16_t)event->id,
        .version = (uint8_t)event->version,
    };
    gc_activity_note(&probe->forcing.activity, event_key, payload);
    if (counted_bytes_note(&probe->counted_bytes, event_key, payload, &counted) && staged)
        stage_for_every_trace(probe, EVENT_CountedBytes, record.tid, &counted, sizeof(counted));
    if (staged)
        out_of_memory_note(&probe->out_of_memory, probe->sessions.info[INSTANCE_BASE], event_key, payload);
    if (forcing_is_on(&probe->forcing))
        verdict = forcing_judge(&probe->forcing, event_key, key.keywords, record.tid, payload);
    if (verdict == STAGE_AS_USUAL && forcing_holds_back(&probe->consumers, event_key, key.keywords))
        return;
    if (verdict == STAGE_NOT || (is_movement(event_key) && !flag(&probe->wants_movement)))
        return;
    if (verdict == STAGE_FOR_THE_LOADER)
        key.consumer = probe->forcing.pacing.token;
    at_boundary = boundaries_at(&probe->boundaries, event_key, payload, &boundary);
    if (staged && flag(&probe->wants_stacks) && has_caller(event_key))
        stage_with_stack(probe, key, &record, payload->bytes.at);
    else if (staged)
        staging_add(&probe->staging, key, &record, NULL, payload->bytes.at);
    if (staged && event_key == EVENT_GCStart && forcing_is_on(&probe->forcing))
        stage_forced_gc(probe, record.tid, payload);
    if (verdict == STAGE_FOR_THE_LOADER)
        pacing_count(&probe->forcing.pacing, &record);
    if (at_boundary)
        boundaries_send(&probe->boundaries, boundary, &record);
    if (event_key == EVENT_GCRestartEEEnd)
        forcing_note_restart(&probe->forcing);
    if (event_key == EVENT_GCAllocationTick && flag(&probe->tick_cycle.is_sought))
        seek_cycle(probe, payload);
    usdt_probes_fire_event(event_key, payload);
    if (usdt_probes_follow(&probe->usdt_probes, event_key))
        usdt_probes_fire_gc(&probe->usdt_probes, event_key, record.tid,
                            staged ? record.time_ns : monotonic_ns(), payload);
    if (staged)
        flush_at_boundary(probe, event_key);
}

/* At once, since the process ends in a moment if nothing catches it. */
void deliver_exception(struct probe *probe, const uintptr_t *exception)
{
    struct com_object *info = probe->sessions.info[INSTANCE_BASE];
    struct gc_figures figures;

    if (!flag(&probe->has_loaders) || !out_of_memory_is(&probe->out_of_memory, info, exception))
        return;
    figures = gc_heap_figures(&probe->gc_heap, info, probe->consumers.runtime_version[0]);
    stage_for_every_trace(probe, EVENT_OutOfMemory, threads_current_id(&probe->threads), &figures,
                          sizeof(figures));
    staging_flush(&probe->staging, 0);
}
