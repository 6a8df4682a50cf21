#include "analysis/gc/coverage.h"

#include "analysis/process.h"
#include "base/util.h"
#include "clr/samples.h"

#define SEGMENT_PINNED 3
/* A rate needs this span, or half of the trace. */
#define MIN_RATE_SPAN_NS NS_PER_S

static void set_blind(struct blind_time *blind, bool is_blind, uint64_t time_ns)
{
    blind->total_ns += blind->since_ns ? saturating_sub(time_ns, blind->since_ns) : 0;
    blind->since_ns = is_blind ? time_ns : 0;
}

static void note_state(struct coverage *coverage, struct clr_RuntimeState told, uint64_t time_ns)
{
    struct provider_state state = {told.Keywords, told.Level, told.Level != 0};
    bool off = !provider_passes(&state, KEYWORD_GC, LEVEL_VERBOSE) &&
               !provider_passes(&state, KEYWORD_ALLOCATION_SAMPLING, LEVEL_INFORMATIONAL);

    set_blind(&coverage->gc_events, !provider_passes(&state, KEYWORD_GC, LEVEL_INFORMATIONAL), time_ns);
    set_blind(&coverage->sampling, off, time_ns);
    coverage->samples.interruptions += off != coverage->samples.off;
    coverage->samples.off = off;
    coverage->knows_state = true;
}

void coverage_note(struct coverage *coverage, const struct event *event)
{
    struct payload payload = event->payload;
    struct allocation_sample sample;
    struct clr_CountedBytes counted;

    switch (event->type->key) {
    case EVENT_GCAllocationTick:
    case EVENT_AllocationSampled:
        sample = allocation_sample_read(event->type->key, payload);
        *(sample.heap == HEAP_SMALL ? &coverage->samples.small_bytes : &coverage->samples.large_bytes) +=
            sample.bytes;
        coverage->samples.at_random |= event->type->key == EVENT_AllocationSampled;
        break;
    case EVENT_CountedBytes:
        counted = clr_read_CountedBytes(&payload);
        coverage->counted = (struct counted){counted.Number, counted.Bytes};
        break;
    case EVENT_RuntimeState:
        note_state(coverage, clr_read_RuntimeState(&payload), event->time_ns);
        break;
    case EVENT_Gaps:
        coverage->sampling.total_ns += coverage->samples.off ? 0 : clr_read_Gaps(&payload).DurationNs;
        coverage->samples.interruptions++;
        break;
    case EVENT_Lost:
        coverage->lost_samples = true;
        coverage->samples.interruptions++;
        break;
    case EVENT_RuntimeInformationStart:
        coverage->saw_start = true;
        break;
    case EVENT_GCCreateSegment:
        /* A profiler's session gets no such event, but a new GC reserves the pinned heap before any other. */
        coverage->saw_start |= !coverage->saw_segment && !coverage->last_pause_ns &&
                               clr_read_GCCreateSegment(&payload).Type == SEGMENT_PINNED;
        coverage->saw_segment = true;
        break;
    default:
        break;
    }
}

void coverage_note_pause(struct coverage *coverage, const struct paired_pause *pause)
{
    coverage->last_pause_ns = pause->end_ns;
    coverage->blind_at_pause_ns = coverage->gc_events.total_ns;
}

void coverage_count(struct coverage *coverage, const struct collection *collection)
{
    struct allocated *sum = &coverage->between_gcs;

    sum->known |= collection->allocated.known;
    sum->bytes += collection->allocated.bytes;
    sum->large_bytes += collection->allocated.large_bytes;
    sum->estimated_bytes += collection->allocated.estimated_bytes;
    sum->before_net9_bytes += collection->allocated.before_net9_bytes;
    sum->span_ns += collection->allocated.span_ns;
}

void coverage_note_unseen_gcs(struct coverage *coverage, uint64_t time_ns)
{
    if (coverage->last_pause_ns && coverage->gc_events.total_ns == coverage->blind_at_pause_ns)
        coverage->gc_events.total_ns += saturating_sub(time_ns, coverage->last_pause_ns);
}

uint64_t coverage_seen_ns(const struct blind_time *blind, uint64_t first_ns, uint64_t last_ns)
{
    return saturating_sub(blind->since_ns ?: last_ns, first_ns + blind->total_ns);
}

/* Samples do not say which runtime's GC they are to be held against. */
static const struct allocation_meter *only_meter(const struct process *process)
{
    return process->instances[0] && !process->instances[1] ? &process->instances[0]->meter : NULL;
}

double process_sample_scale(const struct process *process)
{
    const struct allocation_meter *meter = only_meter(process);
    const struct sample_totals *samples = &process->coverage.samples;
    double all_bytes = (double)samples->small_bytes + (double)samples->large_bytes;
    int verdict = meter ? allocation_meter_judge_samples(meter) : -1;

    if (verdict > 0)
        return (double)meter->checked_size_bytes / (double)meter->checked_sample_bytes;
    if (verdict < 0 || !meter->checked_at_random || all_bytes <= 0)
        return 1;
    return 1 + ((double)meter->checked_size_bytes - (double)meter->checked_sample_bytes) / all_bytes;
}

static struct allocation_total total_by_gcs(const struct process *process)
{
    const struct allocated *sum = &process->coverage.between_gcs;
    unsigned major = process_runtime_major(process);
    uint64_t more_bytes = major && major < LARGE_IN_BACKGROUND_SINCE ? sum->before_net9_bytes : 0;

    return (struct allocation_total){.source = sum->known ? ALLOCATION_BY_GCS : ALLOCATION_UNKNOWN,
                                     .bytes = sum->bytes + more_bytes,
                                     .estimated_bytes = sum->estimated_bytes + more_bytes,
                                     .span_ns = sum->span_ns};
}

static struct allocation_total total_by_samples(const struct process *process)
{
    const struct coverage *coverage = &process->coverage;
    const struct allocation_meter *meter = only_meter(process);
    uint64_t bytes = coverage->samples.small_bytes + coverage->samples.large_bytes;

    if (!bytes || coverage->lost_samples || (meter && allocation_meter_judge_samples(meter) < 0))
        return (struct allocation_total){0};
    return (struct allocation_total){
        .source = ALLOCATION_BY_SAMPLES,
        .bytes = scale_bytes(bytes, process_sample_scale(process)),
        .span_ns = coverage_seen_ns(&coverage->sampling, process->first_ns, process->last_ns)};
}

struct allocation_total process_allocation(const struct process *process)
{
    struct allocation_total by_gcs = total_by_gcs(process);
    struct allocation_total total = total_by_samples(process);
    double rate;

    /* Samples that were on for only a part of the trace, or that another tool has silenced, have less. */
    if (!total.source || total.bytes < (by_gcs.bytes - by_gcs.estimated_bytes) / 10 * 9)
        total = by_gcs;
    rate = (double)total.bytes * NS_PER_S / (double)max_u64(total.span_ns, 1);
    total.has_rate = total.span_ns && rate < 0x1p63 &&
                     total.span_ns >= min_u64(MIN_RATE_SPAN_NS, process_watched_ns(process) / 2);
    total.bytes_per_second = total.has_rate ? (uint64_t)rate : 0;
    return total;
}
