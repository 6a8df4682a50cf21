#include "analysis/gc/allocation_meter.h"

#include <math.h>

#include "analysis/gc/collections.h"
#include "base/util.h"
#include "clr/samples.h"

/* Each heap holds back up to 100 kB for its next tick. */
#define SAMPLES_SLACK_BYTES 2000000
#define SAMPLES_SLACK_DIVISOR 50
#define RANDOM_SLACK_DEVIATIONS 5

void allocation_meter_start(struct allocation_meter *meter, uint64_t time_ns)
{
    meter->known = true;
    meter->small_at = meter->large_at = (struct moment){.time_ns = time_ns, .ran_ns = time_ns};
}

int sample_check_judge(const struct sample_check *check)
{
    uint64_t slack_bytes = SAMPLES_SLACK_BYTES + check->size_bytes / SAMPLES_SLACK_DIVISOR;

    if (check->at_random)
        slack_bytes += (uint64_t)(RANDOM_SLACK_DEVIATIONS *
                                  sqrt((double)check->size_bytes * RANDOM_SAMPLING_MEAN_BYTES));
    return (saturating_sub(check->sample_bytes, check->size_bytes) > slack_bytes) -
           (saturating_sub(check->size_bytes, check->sample_bytes) > slack_bytes);
}

static bool was_sampled(const struct moment *from, const struct moment *to)
{
    return !to->samples.off && from->samples.interruptions == to->samples.interruptions;
}

static bool trusts_samples(const struct allocation_meter *meter, const struct moment *from,
                           const struct moment *to)
{
    return was_sampled(from, to) && (to->samples.small_bytes || to->samples.large_bytes) &&
           !sample_check_judge(&meter->check);
}

/* What is allocated in `duration_ns` at the rate of `bytes` in `span_ns`. */
static uint64_t at_rate(uint64_t bytes, uint64_t span_ns, uint64_t duration_ns)
{
    double product = span_ns ? (double)bytes * (double)duration_ns / (double)span_ns : 0;

    return product < 0x1p62 ? (uint64_t)product : 0;
}

/* Across the sweep of gen0 only its growth shows, which comes once its free space is used up. After the sweep
 * the program uses the new free space instead, but for an unknown part of the time: it shares the CPUs with
 * the GC, and the space can run out. Against the runtime's ticks, two fifths of the time fitted best. */
static uint64_t across_sweep(const struct allocation_meter *meter, const struct moment *sweep,
                             const struct moment *at, uint64_t size_bytes, uint64_t free_bytes,
                             uint64_t *estimated_bytes)
{
    uint64_t grown_bytes = saturating_sub(size_bytes, meter->small_objects_bytes + meter->small_free_bytes);
    uint64_t seen_bytes = grown_bytes ? grown_bytes + meter->small_free_bytes : 0;
    uint64_t unseen_bytes =
        at_rate(meter->recent_small_bytes + seen_bytes,
                meter->recent_small_ns + saturating_sub(at->ran_ns, meter->small_at.ran_ns),
                saturating_sub(at->ran_ns, sweep->ran_ns) / 5 * 2);

    *estimated_bytes = min_u64(unseen_bytes, free_bytes);
    return seen_bytes + *estimated_bytes;
}

static void set_small(struct allocation_meter *meter, const struct moment *at, uint64_t objects_bytes,
                      uint64_t free_bytes)
{
    meter->small_at = *at;
    meter->small_objects_bytes = objects_bytes;
    meter->small_free_bytes = free_bytes;
    meter->small_after_background = false;
}

/* Adds the stretch up to a measurement of gen0. `sweep` is when a background GC swept it, or NULL. */
static void count_small(struct allocation_meter *meter, struct allocated *allocated, const struct moment *at,
                        uint64_t objects_bytes, uint64_t free_bytes, const struct moment *sweep)
{
    const struct moment *from = &meter->small_at;
    uint64_t sampled_bytes = saturating_sub(at->samples.small_bytes, from->samples.small_bytes);
    uint64_t running_ns = saturating_sub(at->ran_ns, from->ran_ns);
    uint64_t bytes = saturating_sub(objects_bytes, meter->small_objects_bytes);
    uint64_t estimated_bytes = 0;

    if (sweep) {
        bytes = across_sweep(meter, sweep, at, objects_bytes + free_bytes, free_bytes, &estimated_bytes);
    } else {
        meter->recent_small_bytes = bytes;
        meter->recent_small_ns = running_ns;
    }
    /* A background GC takes its last sizes a while before it ends, so the stretch after it is not exact
     * either. */
    if (!sweep && !meter->small_after_background) {
        meter->check.size_bytes += was_sampled(from, at) ? bytes : 0;
        meter->check.sample_bytes += was_sampled(from, at) ? sampled_bytes : 0;
        meter->check.at_random = at->samples.at_random;
    } else if (trusts_samples(meter, from, at) && 2 * sampled_bytes >= bytes - estimated_bytes) {
        bytes = sampled_bytes;
        estimated_bytes = 0;
    }
    allocated->bytes += bytes;
    allocated->estimated_bytes += estimated_bytes;
    allocated->span_ns += saturating_sub(at->time_ns, from->time_ns);
    allocated->running_ns += running_ns;
    set_small(meter, at, objects_bytes, free_bytes);
}

static bool is_unswept(const struct allocation_meter *meter, const struct collection *background)
{
    return background && background->sweep.time_ns > meter->small_at.time_ns;
}

static void count_gen0(struct allocation_meter *meter, struct allocated *allocated,
                       const struct collection *collection, const struct collection *around)
{
    const struct generation_history *gen0 = &collection->generations[GEN0];

    /* The GCs within a background GC have counted past its start, and may have counted past its sweep. */
    if (!collection->had_nested)
        count_small(meter, allocated, &collection->start, gen0->objects_before_bytes,
                    saturating_sub(gen0->before_bytes, gen0->objects_before_bytes),
                    is_unswept(meter, around) ? &around->sweep : NULL);
    if (collection->gc.kind != GC_BACKGROUND) {
        set_small(meter, &collection->start, gen0->objects_after_bytes, gen0->free_after_bytes);
    } else if (is_unswept(meter, collection)) {
        count_small(meter, allocated, &collection->end, gen0->objects_after_bytes, gen0->free_after_bytes,
                    &collection->sweep);
        meter->small_after_background = true;
    }
}

/* From .NET 9 on, a background GC's size before includes what was allocated up to its end. */
static void count_large(struct allocation_meter *meter, struct allocated *allocated,
                        const struct collection *collection)
{
    bool in_background = collection->gc.kind == GC_BACKGROUND;
    const struct moment *at = in_background ? &collection->end : &collection->start;
    uint64_t sampled_bytes = saturating_sub(at->samples.large_bytes, meter->large_at.samples.large_bytes);
    uint64_t bytes = 0;
    uint64_t grown_bytes = 0;

    for (size_t i = 0; i < ARRAY_SIZE(meter->large_objects_bytes); i++) {
        const struct generation_history *heap = &collection->generations[GEN_LARGE + i];

        bytes += saturating_sub(heap->objects_before_bytes, meter->large_objects_bytes[i]);
        grown_bytes += saturating_sub(heap->objects_after_bytes + heap->free_after_bytes, heap->before_bytes);
        meter->large_objects_bytes[i] =
            collection->gc.generation == GEN2 ? heap->objects_after_bytes : heap->objects_before_bytes;
    }
    /* The stretch that triggers a GC is a fast one, so earlier ones count too, each for less than the next.
     */
    meter->recent_large_bytes += bytes - meter->recent_large_bytes / 8;
    meter->recent_large_ns +=
        saturating_sub(collection->start.ran_ns, meter->large_at.ran_ns) - meter->recent_large_ns / 8;
    if (in_background && trusts_samples(meter, &meter->large_at, at) && 2 * sampled_bytes >= bytes) {
        bytes = sampled_bytes;
    } else if (in_background && meter->runtime_major < LARGE_IN_BACKGROUND_SINCE) {
        uint64_t unseen_bytes =
            max_u64(grown_bytes, at_rate(meter->recent_large_bytes, meter->recent_large_ns,
                                         saturating_sub(at->ran_ns, collection->start.ran_ns)));

        allocated->before_net9_bytes = meter->runtime_major ? 0 : unseen_bytes;
        allocated->estimated_bytes += unseen_bytes - allocated->before_net9_bytes;
        bytes += unseen_bytes - allocated->before_net9_bytes;
    }
    allocated->bytes += allocated->large_bytes = bytes;
    meter->large_at = *at;
}

/* The runtime sums only the heaps that are in use, so its count jumps when DATAS changes their number. */
static void prefer_runtimes_count(const struct allocation_meter *meter, struct allocated *allocated,
                                  const struct collection *collection)
{
    uint64_t bytes = collection->counted.bytes;

    if (collection->counted.number != collection->gc.number ||
        (meter->heaps && meter->heaps != collection->heaps))
        return;
    allocated->bytes = bytes;
    allocated->large_bytes = min_u64(allocated->large_bytes, bytes);
    allocated->estimated_bytes = allocated->before_net9_bytes = 0;
}

/* Whether the meter has counted every GC that came before. */
static bool follows_on(const struct allocation_meter *meter, const struct collection *collection,
                       const struct collection *around)
{
    uint32_t number = collection->gc.number;
    uint32_t outermost = around ? around->gc.number : number;

    if (!meter->known || meter->large_number + 1 != outermost)
        return false;
    return collection->had_nested || number == max_u64(meter->number, around ? outermost : 0) + 1;
}

struct allocated allocation_meter_take(struct allocation_meter *meter, const struct collection *collection,
                                       const struct collection *around)
{
    bool measured = collection_has_history(collection) &&
                    (collection->gc.kind != GC_BACKGROUND || collection->sweep.time_ns);
    struct allocated allocated = {.known = measured && follows_on(meter, collection, around)};
    struct allocation_meter before = *meter;

    count_gen0(meter, &allocated, collection, around);
    meter->number = (uint32_t)max_u64(collection->had_nested ? meter->number : 0, collection->gc.number);
    if (!around) {
        count_large(meter, &allocated, collection);
        meter->large_number = meter->number;
    }
    prefer_runtimes_count(meter, &allocated, collection);
    meter->heaps = collection->heaps;
    meter->known = around ? allocated.known : measured;
    if (around || collection->had_nested)
        allocated.running_ns = 0;
    if (allocated.known)
        return allocated;
    /* Its sizes are a new start, but what they have grown by means nothing. */
    meter->recent_small_bytes = meter->recent_small_ns = meter->recent_large_bytes = meter->recent_large_ns =
        0;
    meter->check.size_bytes = before.check.size_bytes;
    meter->check.sample_bytes = before.check.sample_bytes;
    return (struct allocated){0};
}
