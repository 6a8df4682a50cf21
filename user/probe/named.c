#include "probe/named.h"

#include "base/util.h"
#include "probe/usdt.h"

#define PROBE(name, keywords, level, arguments, description) DEFINE_SEMAPHORE(dotnet, name);
#include "gctrace/probes.def"

static const struct {
    const volatile unsigned short *semaphore;
    struct provider_state needs;
} probes[] = {
#define PROBE(name, keywords, level, arguments, description) {&SEMAPHORE(dotnet, name), {keywords, level, 1}},
#include "gctrace/probes.def"
};

uint32_t named_attached(void)
{
    uint32_t attached = 0;

    for (unsigned i = 0; i < ARRAY_SIZE(probes); i++)
        attached |= (uint32_t)(*probes[i].semaphore != 0) << i;
    return attached;
}

void named_prepare(struct named_probes *named, uint32_t attached,
                   struct provider_state providers[PROVIDER_COUNT])
{
    bool follow;

    for (unsigned i = 0; i < ARRAY_SIZE(probes); i++)
        if (attached >> i & 1)
            provider_merge(&providers[PROVIDER_RUNTIME], &probes[i].needs);
    follow = provider_passes(&providers[PROVIDER_RUNTIME], KEYWORD_GC, LEVEL_INFORMATIONAL);
    if (follow && !atomic_load(&named->following_gcs)) {
        pthread_mutex_lock(&named->lock);
        memset(&named->pairing, 0, sizeof(named->pairing));
        pthread_mutex_unlock(&named->lock);
    }
    atomic_store(&named->following_gcs, follow);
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
                excess(gc->end_ns, gc->start_ns), sum_generations(gc->after_bytes),
                sum_generations(gc->promoted_bytes));
}

PROBE_SITE static void fire_pause_end(const struct paired_pause *pause)
{
    STAP_PROBE4(dotnet, pause_end, excess(pause->end_ns, pause->begin_ns),
                excess(pause->suspended_ns, pause->begin_ns), (uint64_t)pause->generation,
                (uint64_t)pause->number);
}

void named_fire(struct named_probes *named, uint32_t key, uint32_t tid, uint64_t time_ns,
                struct payload payload)
{
    struct pairing_news news;
    struct paired_gc gc;

    pthread_mutex_lock(&named->lock);
    pairing_feed(&named->pairing, key, tid, time_ns, payload, &news);
    if (news.started || news.measured)
        gc = news.started ? *news.started : *news.measured;
    pthread_mutex_unlock(&named->lock);

    if (news.started && SEMAPHORE(dotnet, gc_start))
        fire_gc_start(&gc);
    if (news.measured && SEMAPHORE(dotnet, gc_end))
        fire_gc_end(&gc);
    if (news.has_pause && news.pause.number && SEMAPHORE(dotnet, pause_end))
        fire_pause_end(&news.pause);
}
