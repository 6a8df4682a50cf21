#include "analysis/compare/differences.h"

#include <math.h>

#include "analysis/allocation_total.h"
#include "base/scope.h"
#include "base/util.h"

#define SLICES 10
#define LEAST_SLICES 5
/* Of the rank test: chance gives more in one case of a hundred. */
#define LEAST_DEVIATIONS 2.58
#define LEAST_GCS_FOR_P99 100

static const struct {
    const char *name;
    enum unit unit;
    double least_factor;
    double least_change;
} measures[MEASURE_PARTS + 1] = {
    {"pause_mean", UNIT_NS, 1.5, 1e5},
    {"pause_p50", UNIT_NS, 1.5, 1e5},
    {"pause_p99", UNIT_NS, 2, 5e6},
    {"pause_max", UNIT_NS, 0, 0},
    {"paused_percent", UNIT_REAL_PERCENT, 1.5, 0.1},
    {"allocation_rate", UNIT_BYTES_PER_SECOND, 1.4, 1e6},
    {"resident", UNIT_BYTES, 1.25, 10e6},
    {NULL, UNIT_BYTES, 1.25, 10e6},
};

struct series {
    double values[SLICES]; /* those that are known */
    size_t count;
};

struct trace_measures {
    double whole[MEASURE_COUNT];
    struct series slices[MEASURE_RESIDENT];
    double least[MEASURE_COUNT]; /* of memory, like the next */
    double most[MEASURE_COUNT];
};

const char *measure_name(enum measure measure)
{
    return measure < MEASURE_PARTS ? measures[measure].name : name_of(&part_names, measure - MEASURE_PARTS);
}

enum unit measure_unit(enum measure measure)
{
    return measures[min_u64(measure, MEASURE_PARTS)].unit;
}

struct value measure_value(enum measure measure, double number)
{
    if (measure_unit(measure) == UNIT_REAL_PERCENT)
        return real_if(!isnan(number), number);
    return number_if(!isnan(number), round_u64(number));
}

static double ratio_of(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : NAN;
}

static void measure_gcs(double *values, const struct gc_totals *totals, const struct histogram *pauses,
                        uint64_t span_ns)
{
    values[MEASURE_PAUSE_MEAN] = ratio_of(totals->pause_ns, totals->count);
    values[MEASURE_PAUSE_P50] = ratio_of(histogram_percentile(pauses, 50), totals->count != 0);
    values[MEASURE_PAUSE_P99] = ratio_of(histogram_percentile(pauses, 99), totals->count != 0);
    values[MEASURE_PAUSE_MAX] = ratio_of(pauses->max, totals->count != 0);
    values[MEASURE_PAUSED_PERCENT] = 100 * ratio_of(totals->pause_ns, span_ns);
    values[MEASURE_ALLOCATION_RATE] = NS_PER_S * ratio_of(totals->allocated.bytes, totals->allocated.span_ns);
}

/* By the second half of the trace, when a process has settled. */
static void measure_memory(struct trace_measures *trace, const struct process_result *process)
{
    const struct memory_log *log = &process->memory;
    uint64_t from_ns = log->points.count ? log->points.items[0].time_ns / 2 + log->sample.taken_ns / 2 : 0;
    double sums[MEASURE_COUNT] = {0};
    size_t count = 0;

    for (size_t i = 0; i < log->points.count; i++) {
        const struct memory_point *point = &log->points.items[i];
        double values[MEASURE_COUNT] = {0};

        if (point->time_ns < from_ns)
            continue;
        for (enum part part = 0; part < PART_COUNT; part++)
            values[MEASURE_RESIDENT] += values[MEASURE_PARTS + part] = (double)point->bytes[part];
        for (enum measure measure = MEASURE_RESIDENT; measure < MEASURE_COUNT; measure++) {
            sums[measure] += values[measure];
            trace->least[measure] = count ? fmin(trace->least[measure], values[measure]) : values[measure];
            trace->most[measure] = fmax(trace->most[measure], values[measure]);
        }
        count++;
    }
    for (enum measure measure = MEASURE_RESIDENT; measure < MEASURE_COUNT; measure++)
        trace->whole[measure] =
            count && (measure == MEASURE_RESIDENT || account_knows(&log->account, measure - MEASURE_PARTS))
                ? sums[measure] / (double)count
                : NAN;
}

static int measure_trace(struct trace_measures *trace, const struct process_result *process)
{
    SCOPED_MEMORY struct histogram *pauses = array_new(1, sizeof(*pauses));
    struct allocation_total allocation = process_allocation(process);
    uint64_t slice_ns = saturating_sub(process->last_ns, process->first_ns) / SLICES + 1;
    int result = pauses ? 0 : -ENOMEM;

    measure_gcs(trace->whole, &process->totals, process->pauses, process_watched_ns(process));
    trace->whole[MEASURE_ALLOCATION_RATE] = allocation.has_rate ? (double)allocation.bytes_per_second : NAN;
    measure_memory(trace, process);
    for (uint64_t slice = 0; slice < SLICES && !result; slice++) {
        uint64_t from_ns = process->first_ns + slice * slice_ns;
        double values[MEASURE_RESIDENT];
        struct gc_totals totals;

        result = process_totals_between(process, from_ns, from_ns + slice_ns, &totals, pauses);
        measure_gcs(values, &totals, pauses, process->totals.count >= SLICES ? slice_ns : 0);
        for (enum measure measure = 0; measure < MEASURE_RESIDENT; measure++)
            if (!isnan(values[measure]))
                trace->slices[measure].values[trace->slices[measure].count++] = values[measure];
    }
    return result;
}

/* Mann and Whitney's test, by its normal approximation. It is positive if the second series is the higher. */
static double deviations(const struct series *first, const struct series *second)
{
    double pairs = (double)(first->count * second->count);
    double rises = 0;

    for (size_t i = 0; i < first->count; i++)
        for (size_t j = 0; j < second->count; j++)
            rises += (second->values[j] > first->values[i]) - (second->values[j] < first->values[i]);
    return rises / sqrt(pairs * (double)(first->count + second->count + 1) / 3);
}

static enum verdict judge(enum measure measure, const struct trace_measures *before,
                          const struct trace_measures *after)
{
    const struct trace_measures *lower = before->whole[measure] < after->whole[measure] ? before : after;
    const struct trace_measures *higher = lower == before ? after : before;
    size_t kind = min_u64(measure, MEASURE_PARTS);
    bool is_of_memory = measure >= MEASURE_RESIDENT;

    if (isnan(before->whole[measure]) || isnan(after->whole[measure]) || measure == MEASURE_PAUSE_MAX ||
        (!is_of_memory &&
         min_u64(before->slices[measure].count, after->slices[measure].count) < LEAST_SLICES))
        return VERDICT_NOT_JUDGED;
    if (is_of_memory ? higher->least[measure] <= lower->most[measure]
                     : deviations(&lower->slices[measure], &higher->slices[measure]) < LEAST_DEVIATIONS)
        return VERDICT_NOISE;
    return higher->whole[measure] >= fmax(lower->whole[measure] * measures[kind].least_factor,
                                          lower->whole[measure] + measures[kind].least_change)
               ? VERDICT_SIGNIFICANT
               : VERDICT_SMALL;
}

int comparison_make(struct comparison *comparison, const struct process_result *before,
                    const struct process_result *after)
{
    struct trace_measures traces[2] = {0};
    int result = measure_trace(&traces[0], before) ?: measure_trace(&traces[1], after);

    *comparison = (struct comparison){.before = before, .after = after};
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        comparison->differences[measure] = (struct difference){
            traces[0].whole[measure], traces[1].whole[measure], judge(measure, &traces[0], &traces[1])};
    if (min_u64(before->totals.count, after->totals.count) < LEAST_GCS_FOR_P99)
        comparison->differences[MEASURE_PAUSE_P99].verdict = VERDICT_NOT_JUDGED;
    return result;
}
