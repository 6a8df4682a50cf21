#include "analysis/collections.h"

#include "base/util.h"

static uint64_t growth(const struct collections *collections, const struct collection *collection,
                       enum generation index)
{
    return excess(collection->generations[index].objects_before_bytes, collections->objects_bytes[index]);
}

/* What the program allocated is what the generations that it allocates into have grown by between two GCs. A
 * background GC's sizes are from its start but come last, when GCs nested in it may have counted past them.
 */
static void count_allocation(struct collections *collections, struct collection *collection)
{
    const struct generation_history *generations = collection->generations;
    bool had_history = collections->knows_objects || collection->gc.number == 1;

    collections->knows_objects = collection_has_history(collection);
    collection->knows_allocation = had_history && collections->knows_objects;
    if (collection->knows_allocation && !collection->gen0_collected)
        collection->allocated_bytes += growth(collections, collection, GEN0);
    if (collection->gc.kind != GC_BACKGROUND)
        collections->objects_bytes[GEN0] = generations[GEN0].objects_after_bytes;
    for (enum generation index = GEN_LARGE; index <= GEN_PINNED; index++) {
        if (collection->knows_allocation && !collection->had_nested)
            collection->allocated_bytes += growth(collections, collection, index);
        collections->objects_bytes[index] = collection->gc.generation == GEN2
                                                ? generations[index].objects_after_bytes
                                                : generations[index].objects_before_bytes;
    }
}

static int emit(struct collections *collections, struct collection *collection,
                const struct collection_sink *sink)
{
    count_allocation(collections, collection);
    return sink->collection(sink->context, collection);
}

int collections_finish(struct collections *collections, const struct collection_sink *sink)
{
    if (!collections->awaiting_history)
        return 0;
    collections->awaiting_history = false;
    return emit(collections, &collections->background, sink);
}

static void start_collection(struct collections *collections, enum gc_kind kind)
{
    /* Also for a background GC, which may turn out to be a blocking one. */
    collections->blocking = (struct collection){0};
    if (kind == GC_BACKGROUND) {
        collections->background = (struct collection){0};
    } else {
        collections->background.had_nested = true;
        collections->background.gen0_collected |= collections->pairing.background.pauses == 1;
    }
}

static int take_boundary(struct collections *collections, const struct event *event,
                         const struct collection_sink *sink)
{
    struct pairing_news news;
    int result = 0;

    pairing_feed(&collections->pairing, event->type->key, event->tid, event->time_ns, event->payload, &news);
    if (news.has_finished && news.finished.kind == GC_BACKGROUND) {
        collections->background.gc = news.finished;
        collections->awaiting_history = true;
    } else if (news.has_finished) {
        collections->blocking.gc = news.finished;
        result = emit(collections, &collections->blocking, sink);
    }
    if (!result && news.started)
        result = collections_finish(collections, sink);
    if (news.started)
        start_collection(collections, news.started->kind);
    return !result && news.has_pause ? sink->pause(sink->context, &news.pause) : result;
}

static void take_global_history(struct collections *collections, const struct event *event)
{
    struct payload payload = event->payload;
    struct clr_GCGlobalHeapHistory history = clr_read_GCGlobalHeapHistory(&payload);
    bool background = history.GlobalMechanisms & MECHANISM_CONCURRENT;
    struct collection *collection = background ? &collections->background : &collections->blocking;

    if (collection->heaps || history.NumHeaps < 1)
        return;
    collection->heaps = (uint32_t)history.NumHeaps;
    collection->history_tid = event->tid;
    collection->mechanisms = history.GlobalMechanisms;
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
    struct payload payload = event->payload;
    struct clr_GCPerHeapHistory history = clr_read_GCPerHeapHistory(&payload);
    struct collection *collection = owner_of_heap_history(collections, event->tid);

    if (!collection || payload.bytes.failed)
        return;
    collection->heaps_seen++;
    for (uint32_t index = 0; index < history.Count && index < GENERATION_COUNT; index++) {
        struct clr_GenerationHistory sizes = clr_read_GenerationHistory(&history.Values);
        struct generation_history *generation = &collection->generations[index];

        collection->before_bytes += sizes.SizeBefore;
        generation->before_bytes += sizes.SizeBefore;
        generation->objects_before_bytes +=
            excess(sizes.SizeBefore, sizes.FreeListBefore + sizes.FreeObjBefore);
        generation->objects_after_bytes += excess(sizes.SizeAfter, sizes.FreeListAfter + sizes.FreeObjAfter);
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
    if (!result && collections->awaiting_history && collection_has_history(&collections->background))
        result = collections_finish(collections, sink);
    return result;
}
