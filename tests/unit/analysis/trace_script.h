/* Writes a runtime's events straight into a sink, for tests of the analysis. Times are in ms and sizes in MB.
 */
#pragma once

#include "../unit.h"

#include "analysis/analysis.h"
#include "clr/own_events.h"

#define MB 1000000ULL
#define MS(count) ((uint64_t)(count)*NS_PER_MS)
#define START_NS (1000 * NS_PER_S)

struct script {
    struct analysis analysis;
    struct observer observer;
    struct event_sink sink;
    uint64_t now_ms;
    struct collection gcs[64];
    size_t count;
};

/* A generation's size and its free space, before and after a GC. */
struct sizes {
    uint64_t before, free_before, after, free_after;
};

struct scripted_gc {
    uint32_t number;
    uint32_t generation;
    uint32_t reason;
    enum gc_kind kind;
    struct sizes gen0, large;
    uint64_t promoted;
    uint32_t memory_load;
};

static inline struct event_origin script_origin(struct script *script)
{
    return (struct event_origin){&script->sink, 1, START_NS + MS(script->now_ms), 1};
}

static inline void script_send(struct script *script, enum event_key key, const void *bytes, size_t size)
{
    struct event_type type = event_type_of((enum provider)(key >> 16), key & 0xffff, 4, 4, KEYWORD_GC);
    struct event event = {&type, 1, 1, START_NS + MS(script->now_ms), {cursor_over(bytes, size), 8}, {0}};

    assert_int_equal(script->sink.take(script->sink.context, &event), 0);
}

/* The payload is these 32-bit words, and then zeros. */
#define SEND(script, name, ...) \
    script_send(script, EVENT_##name, (uint32_t[32]){__VA_ARGS__}, 32 * sizeof(uint32_t))

static inline int script_keep(void *context, const struct process_result *process,
                              const struct collection *collection)
{
    struct script *script = context;

    (void)process;
    assert_true(script->count < ARRAY_SIZE(script->gcs));
    script->gcs[script->count++] = *collection;
    return 0;
}

/* A process that gctrace joins, or with `launched` sees from its start. */
static inline void script_begin(struct script *script, const char *version, bool launched)
{
    *script = (struct script){.observer = {.collection = script_keep, .context = script}};
    analysis_observe(&script->analysis, &script->observer);
    script->sink = analysis_sink(&script->analysis);
    emit_process(script_origin(script), &(struct description){.command = "app", .runtime_version = version});
    if (launched)
        SEND(script, GCCreateSegment, [4] = 3);
}

static inline void script_state(struct script *script, uint64_t at_ms, uint32_t level)
{
    script->now_ms = at_ms;
    emit_runtime_state(script_origin(script), &(struct provider_state){KEYWORD_GC, level, level != 0});
}

static inline void script_suspend(struct script *script, uint64_t at_ms, enum suspend_reason reason)
{
    script->now_ms = at_ms;
    SEND(script, GCSuspendEEBegin, reason);
    SEND(script, GCSuspendEEEnd, 0);
}

static inline void script_restart(struct script *script, uint64_t at_ms)
{
    script->now_ms = at_ms;
    SEND(script, GCRestartEEBegin, 0);
    SEND(script, GCRestartEEEnd, 0);
}

static inline void script_start_gc(struct script *script, struct scripted_gc gc)
{
    SEND(script, GCStart, gc.number, gc.generation, gc.reason, gc.kind);
}

static inline void script_end_gc(struct script *script, struct scripted_gc gc)
{
    struct __attribute__((packed)) {
        uint64_t budget;
        uint32_t heaps, unused[3], mechanisms;
        uint16_t instance;
        uint32_t pause_mode, memory_load, rest[3];
    } global = {.heaps = 1, .mechanisms = gc.kind == GC_BACKGROUND, .memory_load = gc.memory_load};
    struct __attribute__((packed)) {
        uint8_t unused[82];
        uint32_t count;
        uint64_t values[GENERATION_COUNT][10];
    } heap = {.count = GENERATION_COUNT,
              .values = {[GEN0] = {gc.gen0.before * MB, gc.gen0.free_before * MB, 0, gc.gen0.after * MB,
                                   gc.gen0.free_after * MB},
                         [GEN_LARGE] = {gc.large.before * MB, gc.large.free_before * MB, 0,
                                        gc.large.after * MB, gc.large.free_after * MB}}};

    script_send(script, EVENT_GCGlobalHeapHistory, &global, sizeof(global));
    script_send(script, EVENT_GCPerHeapHistory, &heap, sizeof(heap));
    SEND(script, GCEnd, gc.number, gc.generation);
    SEND(script, GCHeapStats, [2] = (uint32_t)(gc.promoted * MB));
}

static inline void script_blocking(struct script *script, uint64_t at_ms, uint64_t pause_ms,
                                   struct scripted_gc gc)
{
    script_suspend(script, at_ms, SUSPEND_FOR_GC);
    script_start_gc(script, gc);
    script_end_gc(script, gc);
    script_restart(script, at_ms + pause_ms);
}

static inline void script_tick(struct script *script, uint64_t at_ms, enum heap heap, uint32_t megabytes)
{
    script->now_ms = at_ms;
    SEND(script, GCAllocationTick, megabytes * MB, heap);
}

static inline int script_note_process(void *context, const struct process_result *process,
                                      const struct event *event)
{
    (void)event;
    *(const struct process_result **)context = process;
    return 0;
}

/* The process as of then. It lives until analysis_free. */
static inline const struct process_result *script_process(struct script *script, uint64_t at_ms)
{
    const struct process_result *process = NULL;
    struct observer observer = {.event = script_note_process, .context = &process};

    script->observer.next = &observer;
    script->now_ms = at_ms;
    SEND(script, GCFinalizersBegin, 0);
    script->observer.next = NULL;
    return process;
}
