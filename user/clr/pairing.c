#include "clr/pairing.h"

#include "base/util.h"

struct paired_pause *pairing_pause_of(struct pairing *pairing, uint64_t tid)
{
    for (int i = 0; tid && i < MAX_OPEN_PAUSES; i++)
        if (pairing->open[i].tid == tid)
            return &pairing->open[i];
    return NULL;
}

static void close_pause(struct pairing *pairing, struct paired_pause *pause)
{
    if (pairing->current == pause)
        pairing->current = NULL;
    *pause = (struct paired_pause){0};
}

static void begin_pause(struct pairing *pairing, uint64_t tid, uint64_t time_ns, uint32_t reason)
{
    struct paired_pause *pause = pairing_pause_of(pairing, tid);

    if (pause) /* its end was lost */
        close_pause(pairing, pause);
    if (!suspension_is_for_gc(reason))
        return;
    pause = &pairing->open[0];
    for (int i = 1; i < MAX_OPEN_PAUSES; i++)
        if (pairing->open[i].begin_ns < pause->begin_ns)
            pause = &pairing->open[i];
    close_pause(pairing, pause);
    *pause = (struct paired_pause){.tid = tid, .begin_ns = time_ns, .reason = reason};
}

static void finish(struct pairing *pairing, struct paired_gc *gc, struct pairing_news *news)
{
    if (gc->stage == GC_MEASURED) {
        news->finished = *gc;
        news->has_finished = true;
    }
    if (pairing->ending == gc)
        pairing->ending = NULL;
    gc->stage = GC_ABSENT;
}

static void start_gc(struct pairing *pairing, uint64_t time_ns, struct clr_GCStart start,
                     struct pairing_news *news)
{
    struct paired_pause *pause = pairing->current;
    struct paired_gc *gc = start.Type == GC_BACKGROUND ? &pairing->background : &pairing->blocking;

    if (!pause || start.Depth > GEN2 || start.Type > GC_FOREGROUND)
        return;
    /* In provisional mode a full GC follows a gen1 GC within one pause. */
    if (gc == &pairing->blocking && pause->number == gc->number) {
        gc->pause_ns = saturating_sub(time_ns, gc->time_ns);
        finish(pairing, gc, news);
    }
    *gc = (struct paired_gc){
        .stage = GC_RUNNING,
        .number = start.Count,
        .generation = start.Depth,
        .reason = start.Reason,
        .kind = start.Type,
        .time_ns = time_ns,
        .start_ns = time_ns,
        .pauses = 1,
    };
    /* The suspension belongs to the first GC of a pause. A second one, such as the young GC that opens a
     * background GC, takes the pause from its own start on. */
    if (!pause->number) {
        gc->time_ns = pause->begin_ns;
        gc->pause_ns = gc->suspend_ns = saturating_sub(pause->suspended_ns, pause->begin_ns);
    } else if (pause->number == pairing->background.number) {
        pairing->background.setup_ns = saturating_sub(time_ns, pause->suspended_ns);
    }
    pause->number = gc->number;
    pause->generation = gc->generation;
    pairing->ending = NULL;
    news->started = gc;
}

static struct paired_gc *gc_numbered(struct pairing *pairing, uint32_t number)
{
    if (pairing->blocking.stage != GC_ABSENT && pairing->blocking.number == number)
        return &pairing->blocking;
    if (pairing->background.stage != GC_ABSENT && pairing->background.number == number)
        return &pairing->background;
    return NULL;
}

static void end_gc(struct pairing *pairing, uint64_t time_ns, uint32_t number)
{
    const struct paired_pause *pause = pairing->current;
    struct paired_gc *gc = gc_numbered(pairing, number);

    /* A GC that is announced as background runs as a blocking one if its thread is not ready. PerfView misses
     * that pause. */
    if (gc == &pairing->background && pause && pause->number == number && !pause->restarting_ns) {
        pairing->blocking = *gc;
        gc->stage = GC_ABSENT;
        gc = &pairing->blocking;
        gc->kind = GC_BLOCKING;
    }
    if (gc) {
        gc->stage = GC_ENDED;
        gc->end_ns = time_ns;
    }
    pairing->ending = gc;
}

static void measure_gc(struct pairing *pairing, struct clr_GCHeapStats stats, struct pairing_news *news)
{
    const uint64_t after_bytes[] = {stats.GenerationSize0, stats.GenerationSize1, stats.GenerationSize2,
                                    stats.GenerationSize3, stats.GenerationSize4};
    const uint64_t promoted_bytes[] = {stats.TotalPromotedSize0, stats.TotalPromotedSize1,
                                       stats.TotalPromotedSize2, stats.TotalPromotedSize3,
                                       stats.TotalPromotedSize4};
    struct paired_gc *gc = pairing->ending;

    if (!gc)
        return;
    pairing->ending = NULL;
    memcpy(gc->after_bytes, after_bytes, sizeof(after_bytes));
    memcpy(gc->promoted_bytes, promoted_bytes, sizeof(promoted_bytes));
    gc->finalizable_bytes = stats.FinalizationPromotedSize;
    gc->finalizable_objects = stats.FinalizationPromotedCount;
    gc->pinned_objects = stats.PinnedObjectCount;
    gc->sync_blocks = stats.SinkBlockCount;
    gc->handles = stats.GCHandleCount;
    gc->stage = GC_MEASURED;
    news->measured = gc;
    if (gc == &pairing->background)
        finish(pairing, gc, news);
}

static void end_pause(struct pairing *pairing, struct paired_pause *pause, uint64_t time_ns,
                      struct pairing_news *news)
{
    struct paired_gc *gc = gc_numbered(pairing, pause->number);

    pause->end_ns = time_ns;
    if (!pause->restarting_ns)
        pause->restarting_ns = time_ns;
    if (gc) {
        gc->pause_ns = saturating_sub(time_ns, gc->time_ns);
    } else if (pause->reason == SUSPEND_FOR_GC_PREP && pairing->background.stage == GC_RUNNING) {
        gc = &pairing->background;
        gc->pause_ns += saturating_sub(time_ns, pause->begin_ns);
        gc->suspend_ns += saturating_sub(pause->suspended_ns, pause->begin_ns);
        gc->pauses++;
        pause->number = gc->number;
        pause->generation = gc->generation;
    }
    if (gc)
        gc->restart_ns += saturating_sub(time_ns, pause->restarting_ns);
    if (gc == &pairing->blocking)
        finish(pairing, gc, news);
    news->pause = *pause;
    news->has_pause = pause->suspended_ns != 0;
    close_pause(pairing, pause);
}

void pairing_feed(struct pairing *pairing, uint32_t key, uint64_t tid, uint64_t time_ns,
                  const struct payload *payload, struct pairing_news *news)
{
    struct paired_pause *pause = pairing_pause_of(pairing, tid);

    news->started = news->measured = NULL;
    news->has_finished = news->has_pause = false;
    switch (key) {
    case EVENT_GCSuspendEEBegin:
        begin_pause(pairing, tid, time_ns, FIELDS_IN(GCSuspend, payload).Reason);
        break;
    case EVENT_GCSuspendEEEnd:
        pairing->current = pause;
        if (pause)
            pause->suspended_ns = time_ns;
        break;
    case EVENT_GCStart:
        start_gc(pairing, time_ns, FIELDS_IN(GCStart, payload), news);
        break;
    case EVENT_GCEnd:
        end_gc(pairing, time_ns, FIELDS_IN(GCEnd, payload).Count);
        break;
    case EVENT_GCHeapStats:
        measure_gc(pairing, FIELDS_IN(GCHeapStats, payload), news);
        break;
    case EVENT_GCRestartEEBegin:
        if (pause)
            pause->restarting_ns = time_ns;
        break;
    case EVENT_GCRestartEEEnd:
        if (pause)
            end_pause(pairing, pause, time_ns, news);
        break;
    default:
        break;
    }
}
