#include "analysis/allocation_total.h"

#include "base/util.h"
#include "clr/samples.h"

/* A rate needs this span, or half of the trace. */
#define MIN_RATE_SPAN_NS NS_PER_S

double process_sample_scale(const struct process_result *process)
{
    const struct sample_check *check = process->has_sample_check ? &process->sample_check : NULL;
    const struct sample_totals *samples = &process->coverage.samples;
    double all_bytes = (double)samples->small_bytes + (double)samples->large_bytes;
    int verdict = check ? sample_check_judge(check) : -1;

    if (verdict > 0)
        return (double)check->size_bytes / (double)check->sample_bytes;
    if (verdict < 0 || !check->at_random || all_bytes <= 0)
        return 1;
    return 1 + ((double)check->size_bytes - (double)check->sample_bytes) / all_bytes;
}

static struct allocation_total total_by_gcs(const struct process_result *process)
{
    const struct allocated *sum = &process->totals.allocated;
    unsigned major = process_runtime_major(process);
    uint64_t more_bytes = major && major < LARGE_IN_BACKGROUND_SINCE ? sum->before_net9_bytes : 0;

    return (struct allocation_total){.source = sum->known ? ALLOCATION_BY_GCS : ALLOCATION_UNKNOWN,
                                     .bytes = sum->bytes + more_bytes,
                                     .estimated_bytes = sum->estimated_bytes + more_bytes,
                                     .span_ns = sum->span_ns};
}

static struct allocation_total total_by_samples(const struct process_result *process)
{
    const struct coverage *coverage = &process->coverage;
    const struct sample_check *check = process->has_sample_check ? &process->sample_check : NULL;
    uint64_t bytes = coverage->samples.small_bytes + coverage->samples.large_bytes;

    if (!bytes || coverage->lost_samples || (check && sample_check_judge(check) < 0))
        return (struct allocation_total){0};
    return (struct allocation_total){.source = ALLOCATION_BY_SAMPLES,
                                     .bytes = scale_bytes(bytes, process_sample_scale(process)),
                                     .span_ns = process_sampled_ns(process)};
}

struct allocation_total process_allocation(const struct process_result *process)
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
