#include "analysis/gc/coverage.h"

#include "base/util.h"
#include "clr/own_events.h"
#include "clr/samples.h"

#define SEGMENT_PINNED 3

static void set_blind(struct blind_time *blind, bool is_blind, uint64_t time_ns)
{
    blind->total_ns += blind->since_ns ? saturating_sub(time_ns, blind->since_ns) : 0;
    blind->since_ns = is_blind ? time_ns : 0;
}

static void note_state(struct coverage *coverage, struct provider_state state, uint64_t time_ns)
{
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
        note_state(coverage, runtime_state_of(event), event->time_ns);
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

void coverage_note_unseen_gcs(struct coverage *coverage, uint64_t time_ns)
{
    if (coverage->last_pause_ns && coverage->gc_events.total_ns == coverage->blind_at_pause_ns)
        coverage->gc_events.total_ns += saturating_sub(time_ns, coverage->last_pause_ns);
}

uint64_t coverage_seen_ns(const struct blind_time *blind, uint64_t first_ns, uint64_t last_ns)
{
    return saturating_sub(blind->since_ns ?: last_ns, first_ns + blind->total_ns);
}
