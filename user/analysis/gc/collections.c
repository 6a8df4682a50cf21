#include "analysis/gc/collections.h"

#include "analysis/gc/condemned.h"
#include "base/util.h"

static struct moment moment_at(const struct collections *collections, uint64_t time_ns)
{
    return (struct moment){time_ns, saturating_sub(time_ns, collections->paused_ns), collections->samples};
}

/* The background GC within which a blocking one has run, or NULL. */
static const struct collection *background_around(const struct collections *collections,
                                                  const struct collection *collection)
{
    const struct collection *background = &collections->background;
    bool opens_it = collections->pairing.background.stage == GC_RUNNING && !background->marking_ns;

    return collection != background && (collection->gc.kind == GC_FOREGROUND || opens_it) ? background : NULL;
}

/* Without the kernel's evidence, all of the pause but stopping and restarting the threads counts as work. */
static void split_work(struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;
    struct explanation *explanation = &collection->explanation;
    uint64_t work_ns = explanation->given && !collection->lacks_evidence && explanation->share_ns[SHARE_WORK]
                           ? explanation->share_ns[SHARE_WORK]
                           : saturating_sub(gc->pause_ns, gc->suspend_ns + gc->restart_ns);
    struct work_report report = {.imbalance_ns =
                                     collection->cards_done.waited_ns / (collection->cards_done.heaps ?: 1),
                                 .compacted = collection->mechanisms & MECHANISM_COMPACTION};

    for (enum mark_root root = 0; root < MARK_ROOT_COUNT; root++)
        report.marking_ns[root] = collection->roots[root].duration_ns;
    /* .NET 8 can give 2^32 - 1 for compaction. */
    for (enum runtime_time time = 0; time < RUNTIME_TIME_COUNT; time++)
        report.times_us[time] =
            collection->times_us[time] <= gc->pause_ns / NS_PER_US ? collection->times_us[time] : 0;
    collection->work =
        gc->kind == GC_BACKGROUND ? (struct work){{[WORK_BACKGROUND] = work_ns}} : work_of(&report, work_ns);
    explanation->largest_phase = work_largest(&collection->work);
    explanation->largest_phase_ns = collection->work.ns[explanation->largest_phase];
}

static int emit(struct collections *collections, struct collection *collection,
                const struct collection_sink *sink)
{
    struct paired_gc *gc = &collection->gc;

    gc->reason = gc->number == collections->forced_number && gc->reason == REASON_INDUCED
                     ? REASON_GCTRACE
                     : (uint32_t)min_u64(gc->reason, REASON_COUNT);
    collection->allocated =
        allocation_meter_take(&collections->meter, collection, background_around(collections, collection));
    collection->instance = collections->instance;
    collection->explanation = attribution_of_gc(&collections->attribution, gc);
    collection->lacks_evidence = collection->explanation.given &&
                                 !(collection->explanation.missing & EVIDENCE_BIT(BOUNDARIES)) &&
                                 collection->explanation.evidence->records < gc->pauses;
    split_work(collection);
    collection->peak_bytes = max_u64(collection->peak_bytes, collection->before_bytes);
    collections->background.peak_bytes =
        max_u64(collections->background.peak_bytes, collection->before_bytes);
    return sink->collection(sink->context, collection);
}

int collections_finish(struct collections *collections, const struct collection_sink *sink)
{
    if (!collections->awaiting_history)
        return 0;
    collections->awaiting_history = false;
    return emit(collections, &collections->background, sink);
}

int collections_interrupt(struct collections *collections, const struct collection_sink *sink)
{
    collections->pairing = (struct pairing){0};
    return collections_finish(collections, sink);
}

static void start_collection(struct collections *collections, const struct paired_gc *gc)
{
    if (collections->last_number)
        collections->skipped += saturating_sub(gc->number, collections->last_number + 1ULL);
    collections->last_number = gc->number;
    attribution_start_gc(&collections->attribution, gc);
    /* Also for a background GC, which may turn out to be a blocking one. */
    collections->blocking = (struct collection){.gc = *gc, .start = moment_at(collections, gc->time_ns)};
    if (gc->kind == GC_BACKGROUND)
        collections->background = collections->blocking;
    else
        collections->background.had_nested = true;
}

static void note_pause(struct collections *collections, const struct paired_pause *pause)
{
    struct collection *background = &collections->background;

    collections->paused_ns += saturating_sub(pause->end_ns, pause->begin_ns);
    if (collections->pairing.background.stage != GC_RUNNING)
        return;
    if (!background->marking_ns) {
        background->marking_ns = pause->end_ns;
    } else if (pause->reason == SUSPEND_FOR_GC_PREP) {
        background->final_pause_ns = pause->begin_ns;
        background->sweep = moment_at(collections, pause->end_ns);
    }
}

static int take_boundary(struct collections *collections, const struct event *event,
                         const struct collection_sink *sink)
{
    struct pairing_news news;
    struct explanation explanation;
    int result = 0;

    pairing_feed(&collections->pairing, event->type->key, event->tid, event->time_ns, &event->payload, &news);
    if (news.has_finished && news.finished.kind == GC_BACKGROUND) {
        collections->background.gc = news.finished;
        collections->background.end = moment_at(collections, news.finished.end_ns);
        collections->background.counted = collections->counted;
        collections->awaiting_history = true;
    } else if (news.has_finished) {
        collections->blocking.gc = news.finished;
        collections->blocking.counted = collections->counted;
        result = emit(collections, &collections->blocking, sink);
    }
    if (!result && news.started)
        result = collections_finish(collections, sink);
    if (news.started)
        start_collection(collections, news.started);
    if (!news.has_pause || result)
        return result;
    note_pause(collections, &news.pause);
    explanation = attribution_of_pause(&collections->attribution, &news.pause);
    return sink->pause(sink->context, &news.pause, &explanation);
}

static void take_global_history(struct collections *collections, const struct event *event)
{
    struct clr_GCGlobalHeapHistory history = FIELDS_OF(GCGlobalHeapHistory, event);
    bool background = history.GlobalMechanisms & MECHANISM_CONCURRENT;
    struct collection *collection = background ? &collections->background : &collections->blocking;

    if (collection->heaps || history.NumHeaps < 1)
        return;
    collection->heaps = (uint32_t)history.NumHeaps;
    collection->history_tid = event->tid;
    collection->mechanisms = history.GlobalMechanisms;
    collection->pause_mode = history.PauseMode;
    collection->memory_load_percent = history.MemoryPressure;
    collection->global_conditions = history.CondemnReasons1;
    for (uint32_t i = 0; i < min_u64(history.Count, RUNTIME_TIME_COUNT); i++)
        collection->times_us[i] = cursor_u32(&history.Times.bytes);
}

/* The histories of the heaps follow the global one, on its thread. */
static struct collection *owner_of_heap_history(struct collections *collections, uint64_t tid)
{
    struct collection *candidates[] = {&collections->blocking, &collections->background};

    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
        if (candidates[i]->history_tid == tid && candidates[i]->heaps_seen < candidates[i]->heaps)
            return candidates[i];
    return NULL;
}

static void take_heap_history(struct collections *collections, const struct event *event)
{
    struct payload payload = payload_copy(&event->payload);
    struct clr_GCPerHeapHistory history = clr_read_GCPerHeapHistory(&payload);
    struct collection *collection = owner_of_heap_history(collections, event->tid);

    if (!collection || payload.bytes.failed)
        return;
    if (!collection->heaps_seen++ ||
        condemned_by_heap(history.CondemnReasons0) > condemned_by_heap(collection->condemned_generations)) {
        collection->condemned_generations = history.CondemnReasons0;
        collection->condemned_conditions = history.CondemnReasons1;
    }
    for (uint32_t index = 0; index < history.Count && index < GENERATION_COUNT; index++) {
        struct clr_GenerationHistory sizes = clr_read_GenerationHistory(&history.Values);
        struct generation_history *generation = &collection->generations[index];
        uint64_t objects_bytes = saturating_sub(sizes.SizeBefore, sizes.FreeListBefore + sizes.FreeObjBefore);
        uint64_t free_bytes = sizes.FreeListAfter + sizes.FreeObjAfter;

        collection->before_bytes += sizes.SizeBefore;
        generation->before_bytes += sizes.SizeBefore;
        generation->objects_before_bytes += objects_bytes;
        generation->objects_after_bytes += saturating_sub(sizes.SizeAfter, free_bytes);
        generation->free_after_bytes += free_bytes;
        if (objects_bytes)
            generation->survival_percents += (sizes.PinnedSurv + sizes.NonePinnedSurv) * 100 / objects_bytes;
    }
}

/* The event comes when a heap has finished with a kind of root. The time since the last such event of any
 * heap goes to that kind, so that one heap's wait for another is not taken for work on its next kind. */
static void take_marking(struct collections *collections, const struct event *event)
{
    struct clr_GCMarkWithType mark = FIELDS_OF(GCMarkWithType, event);
    const struct pairing *pairing = &collections->pairing;
    /* A background GC that is still in its first pause may yet turn out to be a blocking one. */
    bool blocking = pairing->blocking.stage == GC_RUNNING || !collections->background.marking_ns;
    uint64_t start_ns = max_u64(pairing->blocking.start_ns, pairing->background.start_ns);
    struct collection *collection = blocking ? &collections->blocking : &collections->background;
    struct root_marking *root;

    if (mark.Type >= MARK_ROOT_COUNT)
        return;
    if (pairing->current)
        start_ns = max_u64(start_ns, pairing->current->suspended_ns);
    root = &collection->roots[mark.Type];
    root->duration_ns += saturating_sub(event->time_ns, max_u64(start_ns, collections->marked_ns));
    root->promoted_bytes += mark.Bytes;
    collections->marked_ns = event->time_ns;
    if (mark.Type == MARK_CARDS) {
        collection->cards_done.waited_ns +=
            collection->cards_done.heaps++ * saturating_sub(event->time_ns, collection->cards_done.last_ns);
        collection->cards_done.last_ns = event->time_ns;
    }
}

/* One comes before each GC and one after, so the last to come is the one that stays. */
static void take_dynamic(struct collections *collections, const struct event *event)
{
    struct clr_GCDynamicEvent dynamic = FIELDS_OF(GCDynamicEvent, event);
    struct clr_CommittedUsage usage = clr_read_CommittedUsage(&dynamic.Data);

    if (utf16_is(dynamic.Name, "CommittedUsage"))
        collections->blocking.committed_bytes = collections->background.committed_bytes =
            usage.TotalCommittedInUse + usage.TotalCommittedInGlobalDecommit + usage.TotalCommittedInFree +
            usage.TotalCommittedInGlobalFree + usage.TotalBookkeepingCommitted;
}

bool collections_want(const struct event *event, uint16_t *instance)
{
#define FROM(name, layout)                                  \
    case EVENT_##name:                                      \
        *instance = FIELDS_OF(layout, event).ClrInstanceID; \
        return true
    switch (event->type->key) {
        FROM(GCStart, GCStart);
        FROM(GCEnd, GCEnd);
        FROM(GCHeapStats, GCHeapStats);
        FROM(GCSuspendEEBegin, GCSuspend);
        FROM(GCGlobalHeapHistory, GCGlobalHeapHistory);
        FROM(GCPerHeapHistory, GCPerHeapHistory);
        FROM(GCMarkWithType, GCMarkWithType);
        FROM(GCDynamicEvent, GCDynamicEvent);
    case EVENT_GCSuspendEEEnd:
    case EVENT_GCRestartEEBegin:
        FROM(GCRestartEEEnd, Instance);
    default:
        return false;
    }
}

int collections_take(struct collections *collections, const struct event *event,
                     const struct collection_sink *sink)
{
    uint32_t key = event->type->key;
    int result = 0;

    if (pairing_wants(key))
        result = take_boundary(collections, event, sink);
    else if (key == EVENT_GCGlobalHeapHistory)
        take_global_history(collections, event);
    else if (key == EVENT_GCPerHeapHistory)
        take_heap_history(collections, event);
    else if (key == EVENT_GCMarkWithType)
        take_marking(collections, event);
    else if (key == EVENT_GCDynamicEvent)
        take_dynamic(collections, event);
    if (!result && collections->awaiting_history && collection_has_history(&collections->background))
        result = collections_finish(collections, sink);
    return result;
}
