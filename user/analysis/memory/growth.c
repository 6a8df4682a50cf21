#include "analysis/memory/growth.h"

#include "base/util.h"
#include "clr/pairing.h"

/* Less growth than this is noise. */
#define LEAST_GROWTH_BYTES 2000000
#define LONGEST_FORECAST_NS (365.0 * 24 * 3600 * NS_PER_S)

static uint64_t bytes_at(const struct memory_point *point, uint32_t grower)
{
    return point->bytes[grower] + (grower < PART_COUNT ? point->swapped_bytes[grower] : 0);
}

bool grower_is_known(const struct memory_log *log, uint32_t grower)
{
    return grower < PART_COUNT ? account_knows(&log->account, grower)
                               : log->sample.container.limit_bytes && grower != GROWER_OF(CHARGE_OWN);
}

/* The last point in the first half of the span. */
static const struct memory_point *middle_point(const struct memory_log *log)
{
    const struct memory_point *first = log->points.items;
    const struct memory_point *last = first + log->points.count - 1;
    const struct memory_point *middle = first;

    while (middle + 1 < last && middle[1].time_ns - first->time_ns <= (last->time_ns - first->time_ns) / 2)
        middle++;
    return middle;
}

static struct value time_until_limit(const struct memory_log *log)
{
    const struct memory_point *first = log->points.items;
    const struct memory_point *last = first + log->points.count - 1;
    const struct memory_point *middle = middle_point(log);
    uint64_t grown = saturating_sub(last->held_bytes, first->held_bytes);
    uint64_t room_bytes = last->limit_bytes ? saturating_sub(last->limit_bytes, last->held_bytes)
                                            : log->sample.machine_available_bytes;
    double until_ns =
        (double)room_bytes / (double)max_u64(grown, 1) * (double)(last->time_ns - first->time_ns);

    return number_if(grown >= LEAST_GROWTH_BYTES &&
                         saturating_sub(last->held_bytes, middle->held_bytes) >= grown / 8 &&
                         until_ns < LONGEST_FORECAST_NS && !log->kill.is_known,
                     until_ns < LONGEST_FORECAST_NS ? (uint64_t)until_ns : 0);
}

struct memory_growth memory_growth_of(const struct memory_log *log)
{
    struct memory_growth growth = {0};
    const struct memory_point *first = log->points.items;
    const struct memory_point *middle;
    const struct memory_point *last;

    if (log->points.count < 2)
        return growth;
    last = first + log->points.count - 1;
    middle = middle_point(log);
    growth.span_ns = last->time_ns - first->time_ns;
    for (uint32_t grower = 0; grower < GROWER_COUNT; grower++) {
        growth.first_bytes[grower] = bytes_at(first, grower);
        growth.middle_bytes[grower] = bytes_at(middle, grower);
        growth.last_bytes[grower] = bytes_at(last, grower);
    }
    growth.held_bytes = (int64_t)(last->held_bytes - first->held_bytes);
    growth.until_limit_ns = time_until_limit(log);
    return growth;
}

/* What matters is what filled the second half of the memory, however long the trace had run before: the last
 * point at which no more than half was in use, or else the lowest. */
static const struct memory_point *point_at_half(const struct memory_log *log, uint64_t full_bytes,
                                                uint32_t grower)
{
    const struct memory_point *chosen = log->points.items;
    uint64_t lowest_bytes = UINT64_MAX;

    for (const struct memory_point *point = chosen;
         point == log->points.items || point + 1 < log->points.items + log->points.count; point++) {
        uint64_t bytes = grower == NO_GROWER ? point->held_bytes : bytes_at(point, grower);

        if (bytes <= max_u64(full_bytes / 2, 1) || bytes < lowest_bytes)
            chosen = point;
        lowest_bytes = min_u64(lowest_bytes, bytes);
    }
    return chosen;
}

/* Objects that are younger than the last GC are in gc_free. Where the GC's heap grew most, they are to blame
 * and not the GC, if those before them survived or if they are large ones, which have no budget to speak of.
 */
static void blame_young_objects(const struct memory_log *log, uint64_t grown[GROWER_COUNT])
{
    const struct memory_sample *sample = &log->sample;
    uint64_t large_bytes =
        saturating_sub(memory_sample_sum(sample, GEN_LARGE, GEN_PINNED).resident_bytes,
                       sample->gc.size_bytes[GEN_LARGE] + sample->gc.size_bytes[GEN_PINNED]);
    uint64_t young_bytes = min_u64(grown[PART_GC_FREE], log->account.fresh_bytes);

    if (grown[PART_GC_OBJECTS] < young_bytes / 8)
        young_bytes = min_u64(young_bytes, large_bytes);
    grown[PART_GC_OBJECTS] += young_bytes;
    grown[PART_GC_FREE] -= young_bytes;
}

uint32_t fastest_grower(const struct memory_log *log, const struct memory_growth *growth)
{
    uint64_t grown[GROWER_COUNT] = {0};
    uint32_t fastest = PART_ANONYMOUS;

    for (uint32_t grower = 0; grower < GROWER_OF(CHARGE_PAGE_CACHE); grower++)
        if (grower_is_known(log, grower) && grower != PART_IMAGES)
            grown[grower] = saturating_sub(growth->last_bytes[grower], growth->first_bytes[grower]);
    blame_young_objects(log, grown);
    for (uint32_t grower = 0; grower < GROWER_COUNT; grower++)
        fastest = grown[grower] > grown[fastest] ? grower : fastest;
    return fastest;
}

struct culprit culprit_of_kill(const struct memory_log *log, const struct clr_OutOfMemoryKill *kill)
{
    struct culprit culprit = {.grower = NO_GROWER};
    const struct memory_point *last;
    const struct memory_point *half;
    uint64_t grown[GROWER_COUNT] = {0};
    uint64_t late_tmpfs_bytes;

    if (!log->points.count)
        return culprit;
    last = &log->points.items[log->points.count - 1];
    late_tmpfs_bytes = saturating_sub(kill->TmpfsBytes, last->bytes[GROWER_OF(CHARGE_TMPFS)]);
    half = point_at_half(log, last->held_bytes + late_tmpfs_bytes, NO_GROWER);
    /* The kernel drops the pages of files before it kills. */
    for (uint32_t grower = 0; grower < GROWER_OF(CHARGE_PAGE_CACHE); grower++)
        if (grower_is_known(log, grower) && grower != PART_IMAGES)
            grown[grower] = saturating_sub(bytes_at(last, grower), bytes_at(half, grower));
    grown[GROWER_OF(CHARGE_TMPFS)] += late_tmpfs_bytes;
    blame_young_objects(log, grown);
    culprit.span_ns = last->time_ns - half->time_ns;
    culprit.unseen_bytes = kill->LimitBytes && kill->LimitBytes == last->limit_bytes
                               ? saturating_sub(kill->LimitBytes, last->held_bytes + late_tmpfs_bytes)
                               : saturating_sub(kill->ResidentBytes, log->account.total.resident_bytes);
    for (uint32_t grower = 0; grower < GROWER_COUNT; grower++) {
        if (grown[grower] >
            max_u64(culprit.grown_bytes, max_u64(LEAST_GROWTH_BYTES, culprit.unseen_bytes / 8))) {
            culprit.grower = grower;
            culprit.grown_bytes = grown[grower];
        }
    }
    return culprit;
}

/* The GC has just collected and compacted all that it could, so its figures are better than any sample. */
struct culprit culprit_of_exception(const struct memory_log *log, const struct gc_figures *gc,
                                    uint64_t time_ns)
{
    uint64_t objects_bytes = gc_objects_bytes(gc, GEN0, GEN_PINNED);
    const struct memory_point *half =
        log->points.count ? point_at_half(log, objects_bytes, PART_GC_OBJECTS) : NULL;
    uint64_t grown = half ? saturating_sub(objects_bytes, bytes_at(half, PART_GC_OBJECTS)) : 0;

    if (!half || grown < LEAST_GROWTH_BYTES)
        return (struct culprit){.grower = NO_GROWER};
    return (struct culprit){PART_GC_OBJECTS, grown, saturating_sub(time_ns, half->time_ns), 0};
}
