#include "probe/usdt_probes.h"

#include "base/unicode.h"
#include "base/util.h"
#include "clr/samples.h"
#include "probe/usdt.h"

#define PROBE(name, keywords, level, arguments, description) DEFINE_SEMAPHORE(dotnet, name);
#include "gctrace/probes.def"

static const struct {
    const volatile unsigned short *semaphore;
    struct provider_state needs;
} probes[] = {
#define PROBE(name, keywords, level, arguments, description) \
    {&SEMAPHORE(dotnet, name), {keywords, level, (keywords) != 0}},
#include "gctrace/probes.def"
};

enum {
#define PROBE(name, keywords, level, arguments, description) INDEX_##name,
#include "gctrace/probes.def"
};

bool usdt_probes_need_rundown(uint32_t attached)
{
    return attached >> INDEX_method_rundown & 1;
}

bool usdt_probes_need_native(uint32_t attached)
{
    return attached & (1U << INDEX_native_alloc | 1U << INDEX_native_free);
}

uint32_t usdt_probes_attached(void)
{
    uint32_t attached = 0;

    for (unsigned i = 0; i < ARRAY_SIZE(probes); i++)
        attached |= (uint32_t)(*probes[i].semaphore != 0) << i;
    return attached;
}

void usdt_probes_prepare(struct usdt_probes *state, uint32_t attached,
                         struct provider_state providers[PROVIDER_COUNT])
{
    bool follow;

    for (unsigned i = 0; i < ARRAY_SIZE(probes); i++)
        if (attached >> i & 1)
            provider_merge(&providers[PROVIDER_RUNTIME], &probes[i].needs);
    follow = provider_passes(&providers[PROVIDER_RUNTIME], KEYWORD_GC, LEVEL_INFORMATIONAL);
    if (follow && !atomic_load(&state->following_gcs)) {
        pthread_mutex_lock(&state->lock);
        memset(&state->pairing, 0, sizeof(state->pairing));
        pthread_mutex_unlock(&state->lock);
    }
    atomic_store(&state->following_gcs, follow);
}

/* BPF cannot fault a page in, so text must have been read just before a probe points to it. */
static const char *resident(const char *text)
{
    for (const volatile char *at = text; *at; at++)
        ;
    return text;
}

PROBE_SITE static void fire_gc_start(const struct paired_gc *gc)
{
    const char *reason = resident(name_of(&gc_reason_names, gc->reason));
    const char *kind = resident(name_of(&gc_kind_names, gc->kind));

    STAP_PROBE4(dotnet, gc_start, (uint64_t)gc->number, (uint64_t)gc->generation, reason, kind);
}

PROBE_SITE static void fire_gc_end(const struct paired_gc *gc)
{
    STAP_PROBE5(dotnet, gc_end, (uint64_t)gc->number, (uint64_t)gc->generation,
                saturating_sub(gc->end_ns, gc->start_ns), sum_generations(gc->after_bytes),
                sum_generations(gc->promoted_bytes));
}

PROBE_SITE static void fire_pause_end(const struct paired_pause *pause)
{
    STAP_PROBE4(dotnet, pause_end, saturating_sub(pause->end_ns, pause->begin_ns),
                saturating_sub(pause->suspended_ns, pause->begin_ns), (uint64_t)pause->generation,
                (uint64_t)pause->number);
}

void usdt_probes_fire_gc(struct usdt_probes *state, uint32_t key, uint32_t tid, uint64_t time_ns,
                         const struct payload *payload)
{
    struct pairing_news news;
    struct paired_gc gc;

    pthread_mutex_lock(&state->lock);
    pairing_feed(&state->pairing, key, tid, time_ns, payload, &news);
    if (news.started || news.measured)
        gc = news.started ? *news.started : *news.measured;
    pthread_mutex_unlock(&state->lock);

    if (news.started && SEMAPHORE(dotnet, gc_start))
        fire_gc_start(&gc);
    if (news.measured && SEMAPHORE(dotnet, gc_end))
        fire_gc_end(&gc);
    if (news.has_pause && news.pause.number && SEMAPHORE(dotnet, pause_end))
        fire_pause_end(&news.pause);
}

/* The runtime's text as UTF-8, cut to what a tracer would read. */
struct narrow {
    char text[512];
    size_t length;
};

static void append(struct narrow *out, struct utf16 text)
{
    struct cursor units = cursor_over(text.bytes, 2 * text.units);

    while (units.left && out->length + MAX_UTF8_BYTES < sizeof(out->text))
        out->length += utf8_put(out->text + out->length, utf16_next(&units));
    out->text[out->length] = '\0';
}

PROBE_SITE static void fire_alloc(uint32_t key, const struct payload *payload)
{
    struct allocation_sample sample = allocation_sample_read(key, payload);
    const char *heap = resident(name_of(&heap_names, sample.heap));
    struct narrow name;

    name.length = 0;
    append(&name, sample.type_name);
    STAP_PROBE4(dotnet, alloc, &name.text[0], sample.bytes, sample.object_size, heap);
}

PROBE_SITE static void fire_method(bool rundown, const struct payload *payload)
{
    struct clr_MethodVerbose method = FIELDS_IN(MethodVerbose, payload);
    struct narrow name;

    name.length = 0;
    append(&name, method.MethodNamespace);
    append(&name, (struct utf16){(const uint8_t *)".", name.length != 0});
    append(&name, method.MethodName);
    if (rundown)
        STAP_PROBE5(dotnet, method_rundown, &name.text[0], method.MethodStartAddress,
                    (uint64_t)method.MethodSize, (uint64_t)method.MethodToken, method.ModuleID);
    else
        STAP_PROBE5(dotnet, method_load, &name.text[0], method.MethodStartAddress,
                    (uint64_t)method.MethodSize, (uint64_t)method.MethodToken, method.ModuleID);
}

PROBE_SITE static void fire_module_load(const struct payload *payload)
{
    struct clr_Module module = FIELDS_IN(Module, payload);
    struct narrow path;

    path.length = 0;
    append(&path, module.ModuleILPath);
    STAP_PROBE2(dotnet, module_load, &path.text[0], module.ModuleID);
}

void usdt_probes_fire_event(uint32_t key, const struct payload *payload)
{
    if ((key == EVENT_GCAllocationTick || key == EVENT_AllocationSampled) && SEMAPHORE(dotnet, alloc))
        fire_alloc(key, payload);
    else if (key == EVENT_MethodLoadVerbose && SEMAPHORE(dotnet, method_load))
        fire_method(false, payload);
    else if (key == EVENT_MethodDCEndVerbose && SEMAPHORE(dotnet, method_rundown))
        fire_method(true, payload);
    else if (key == EVENT_ModuleLoad && SEMAPHORE(dotnet, module_load))
        fire_module_load(payload);
}

PROBE_SITE void usdt_probes_fire_native(const struct native_record *record)
{
    if (record->news == NATIVE_ALLOCATED && SEMAPHORE(dotnet, native_alloc))
        STAP_PROBE4(dotnet, native_alloc, resident(name_of(&native_function_names, record->function)),
                    record->allocated.bytes, record->size, record->address);
    else if (record->news == NATIVE_FREED && SEMAPHORE(dotnet, native_free))
        STAP_PROBE1(dotnet, native_free, record->address);
}
