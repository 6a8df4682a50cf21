#include "analysis/stacks/lifetimes.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

/* Several times the distance between two samples. */
#define NEARBY_BYTES 500000

int lifetimes_track(struct lifetimes *lifetimes, uint64_t address, bool is_old, uint64_t bytes,
                    struct fates *fates)
{
    return growing_add(
        lifetimes->generations[is_old ? GEN2 : GEN0],
        (struct tracked_object){.address = address, .bytes = bytes, .fates = fates, .is_old = is_old});
}

static int compare_objects(const void *a, const void *b)
{
    return descending(((const struct tracked_object *)b)->address,
                      ((const struct tracked_object *)a)->address);
}

/* Each object of a swept gen0 is in doubt if a later sample lies near it, on either side. */
static void find_reused_space(struct tracked_object *objects, size_t count)
{
    uint64_t below = 0;
    uint64_t above = 0;

    for (size_t i = 0; i < count; i++) {
        struct tracked_object *low = &objects[i];
        struct tracked_object *high = &objects[count - 1 - i];

        below = low->has_survived || low->was_in_swept_gen0 ? below : low->address;
        above = high->has_survived || high->was_in_swept_gen0 ? above : high->address;
        low->may_be_replaced |= low->was_in_swept_gen0 && below && low->address - below < NEARBY_BYTES;
        high->may_be_replaced |= high->was_in_swept_gen0 && above && above - high->address < NEARBY_BYTES;
    }
}

static int condemn(struct lifetimes *lifetimes, enum generation youngest, enum generation oldest)
{
    lifetimes->in_gc = true;
    lifetimes->gc_is_full = oldest == GEN2;
    lifetimes->gc_is_background = youngest == GEN2;
    lifetimes->gc_has_ranges = false;
    if (lifetimes->gc_is_full)
        lifetimes->background_number = 0;
    for (enum generation generation = youngest; generation <= oldest; generation++) {
        for (size_t i = 0; i < lifetimes->generations[generation].count; i++)
            if (growing_add(lifetimes->condemned, lifetimes->generations[generation].items[i]))
                return -ENOMEM;
        lifetimes->generations[generation].count = 0;
    }
    lifetimes->filled =
        oldest == GEN0 || (oldest == GEN1 && lifetimes->background_number) ? oldest + 1 : GEN0;
    lifetimes->is_sorted = false;
    return 0;
}

/* Only for a GC that tells of its survivors, as those of most traces do not. */
static void sort_objects(struct lifetimes *lifetimes)
{
    growing_sort(lifetimes->condemned, compare_objects);
    find_reused_space(lifetimes->condemned.items, lifetimes->condemned.count);
    growing_sort(lifetimes->generations[lifetimes->filled], compare_objects);
    lifetimes->is_sorted = true;
}

static size_t first_from(const struct tracked_object *objects, size_t count, uint64_t address)
{
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;

        if (objects[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void mark(struct lifetimes *lifetimes, uint64_t from, uint64_t to, uint64_t length)
{
    struct tracked_object *objects = lifetimes->condemned.items;
    size_t count = lifetimes->condemned.count;

    for (size_t i = first_from(objects, count, from); i < count && objects[i].address - from < length; i++)
        objects[i].next_address = objects[i].address - from + to;
    objects = lifetimes->generations[lifetimes->filled].items;
    count = lifetimes->filled ? lifetimes->generations[lifetimes->filled].count : 0;
    for (size_t i = first_from(objects, count, to); i < count && objects[i].address - to < length; i++)
        objects[i].is_replaced = true;
}

static int take_survivors(struct lifetimes *lifetimes, const struct event *event)
{
    struct payload values = FIELDS_OF(GCBulkMoved, event).Values;
    /* A background GC tells of its survivors in a pause of their own, at its end; unless it runs as a
     * blocking one. */
    int result = lifetimes->in_gc ? 0 : condemn(lifetimes, lifetimes->in_its_first_pause ? GEN0 : GEN2, GEN2);

    if (!lifetimes->is_sorted)
        sort_objects(lifetimes);
    lifetimes->gc_has_ranges = true;
    lifetimes->ranges.count = 0; /* they were from before the GC */
    while (values.bytes.left && event->type->key == EVENT_GCBulkMovedObjectRanges) {
        struct clr_MovedRange range = clr_read_MovedRange(&values);

        mark(lifetimes, range.OldRangeBase, range.NewRangeBase, range.RangeLength);
    }
    while (values.bytes.left) {
        struct clr_SurvivingRange range = clr_read_SurvivingRange(&values);

        mark(lifetimes, range.RangeBase, range.RangeBase, range.RangeLength);
    }
    return result;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct clr_GCGenerationRange *first = a;
    const struct clr_GCGenerationRange *second = b;

    return (first->RangeStart >= second->RangeStart + second->RangeUsedLength) -
           (second->RangeStart >= first->RangeStart + first->RangeUsedLength);
}

/* A survivor is not always promoted. */
static enum generation generation_at(const struct lifetimes *lifetimes, uint64_t address)
{
    struct clr_GCGenerationRange place = {.RangeStart = address, .RangeUsedLength = 1};
    const struct clr_GCGenerationRange *range = growing_find(lifetimes->ranges, &place, compare_ranges);

    return range ? min_u64(range->Generation, GEN2) : GEN2;
}

static void count_death(const struct tracked_object *object)
{
    if (!object->is_old || !object->has_survived)
        return;
    object->fates->died_old.bytes += object->bytes;
    object->fates->died_old.samples++;
}

static int settle(struct lifetimes *lifetimes, bool is_known)
{
    int result = 0;

    growing_sort(lifetimes->ranges, compare_ranges);
    for (size_t i = 0; i < lifetimes->condemned.count && !result; i++) {
        struct tracked_object object = lifetimes->condemned.items[i];
        enum generation generation = generation_at(lifetimes, object.next_address);

        if (!is_known || (object.next_address && object.may_be_replaced)) {
            lifetimes->unknown_bytes += object.bytes;
        } else if (object.next_address && !object.is_replaced) {
            object.was_in_swept_gen0 = false;
            object.address = object.next_address;
            object.next_address = 0;
            object.has_survived = true;
            object.has_survived_full_gc |= lifetimes->gc_is_full;
            object.is_old = generation == GEN2;
            result = growing_add(lifetimes->generations[generation], object);
        } else {
            count_death(&object);
        }
    }
    is_known &= !lifetimes->lost_track;
    lifetimes->gcs += is_known;
    lifetimes->full_gcs += is_known && lifetimes->gc_is_full;
    lifetimes->condemned.count = lifetimes->ranges.count = 0;
    lifetimes->in_gc = false;
    return result;
}

/* Any object may have moved unseen. */
static int forget_all(struct lifetimes *lifetimes)
{
    int result = condemn(lifetimes, GEN0, GEN2);

    lifetimes->lost_track = true;
    return result ? result : settle(lifetimes, false);
}

static int take_start(struct lifetimes *lifetimes, struct clr_GCStart start)
{
    /* The end of the last one may have been lost, and whole GCs are missed while their events are off. */
    bool missed = lifetimes->number && start.Count != lifetimes->number + 1;
    int result = lifetimes->in_gc || missed ? forget_all(lifetimes) : 0;

    lifetimes->lost_track = false;
    lifetimes->number = start.Count;
    lifetimes->in_its_first_pause = true;
    if (start.Type == GC_BACKGROUND)
        lifetimes->background_number = start.Count;
    if (result || start.Type == GC_BACKGROUND)
        return result;
    return condemn(lifetimes, GEN0, min_u64(start.Depth, GEN2));
}

/* A blocking GC ends its account with the generations' ranges. Without them it may have been cut short. */
static int settle_as_told(struct lifetimes *lifetimes)
{
    return settle(lifetimes,
                  lifetimes->gc_has_ranges && (lifetimes->gc_is_background || lifetimes->ranges.count));
}

static int take_end(struct lifetimes *lifetimes, uint32_t number)
{
    /* It has freed objects without a word, and ran as a blocking GC if it is still in its first pause. */
    if (number == lifetimes->background_number && !lifetimes->in_gc)
        return condemn(lifetimes, lifetimes->in_its_first_pause ? GEN0 : GEN2, GEN2)
                   ?: settle(lifetimes, false);
    return lifetimes->in_gc && number == lifetimes->number ? settle_as_told(lifetimes) : 0;
}

/* A background GC sweeps gen0 after its second pause, the last that tells of no survivors. */
static int take_restart(struct lifetimes *lifetimes)
{
    bool sweeps = lifetimes->in_background_pause && lifetimes->background_number &&
                  !lifetimes->in_its_first_pause && !lifetimes->in_gc;

    for (size_t i = 0; sweeps && i < lifetimes->generations[GEN0].count; i++)
        lifetimes->generations[GEN0].items[i].was_in_swept_gen0 = true;
    lifetimes->in_its_first_pause = false;
    return lifetimes->in_gc ? settle_as_told(lifetimes) : 0;
}

/* It comes at the gap's end. */
static int take_gap(struct lifetimes *lifetimes, uint64_t begin_ns)
{
    return lifetimes->in_gc || lifetimes->background_number || lifetimes->last_gc_ns >= begin_ns
               ? forget_all(lifetimes)
               : 0;
}

int lifetimes_take(struct lifetimes *lifetimes, const struct event *event)
{
    struct clr_GCGenerationRange range;

    switch (event->type->key) {
    case EVENT_GCStart:
        lifetimes->last_gc_ns = event->time_ns;
        return take_start(lifetimes, FIELDS_OF(GCStart, event));
    case EVENT_GCBulkMovedObjectRanges:
    case EVENT_GCBulkSurvivingObjectRanges:
        return take_survivors(lifetimes, event);
    case EVENT_GCGenerationRange:
        range = FIELDS_OF(GCGenerationRange, event);
        lifetimes->gc_has_ranges = true;
        return lifetimes->in_gc && range.RangeUsedLength ? growing_add(lifetimes->ranges, range) : 0;
    case EVENT_GCEnd:
        lifetimes->last_gc_ns = event->time_ns;
        return take_end(lifetimes, FIELDS_OF(GCEnd, event).Count);
    case EVENT_GCSuspendEEBegin:
        lifetimes->in_background_pause = FIELDS_OF(GCSuspend, event).Reason == SUSPEND_FOR_GC_PREP;
        return 0;
    case EVENT_GCRestartEEBegin:
        return take_restart(lifetimes);
    case EVENT_Gaps:
        return take_gap(lifetimes, saturating_sub(event->time_ns, FIELDS_OF(Gaps, event).DurationNs));
    case EVENT_Lost:
        return forget_all(lifetimes);
    default:
        return 0;
    }
}

static void count_fates(struct lifetimes *lifetimes, const struct tracked_object *objects, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct tracked_object *object = &objects[i];
        struct tally *fate = object->has_survived_full_gc ? &object->fates->alive : &object->fates->promoted;

        if (object->is_replaced) {
            count_death(object);
        } else if (!object->has_survived) {
            lifetimes->unexamined_bytes += object->bytes;
        } else {
            fate->bytes += object->bytes;
            fate->samples++;
        }
    }
}

void lifetimes_finish(struct lifetimes *lifetimes)
{
    count_fates(lifetimes, lifetimes->condemned.items, lifetimes->condemned.count);
    for (enum generation generation = GEN0; generation <= GEN2; generation++)
        count_fates(lifetimes, lifetimes->generations[generation].items,
                    lifetimes->generations[generation].count);
}

void lifetimes_free(struct lifetimes *lifetimes)
{
    for (enum generation generation = GEN0; generation <= GEN2; generation++)
        free(lifetimes->generations[generation].items);
    free(lifetimes->condemned.items);
    free(lifetimes->ranges.items);
}
