#include "analysis/gc/coverage.h"

#include "base/util.h"
#include "clr/own_events.h"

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
    struct clr_CountedBytes counted;

    switch (event->type->key) {
    case EVENT_CountedBytes:
        counted = FIELDS_OF(CountedBytes, event);
        coverage->counted = (struct counted){counted.Number, counted.Bytes};
        break;
    case EVENT_RuntimeState:
        note_state(coverage, runtime_state_of(event), event->time_ns);
        break;
    case EVENT_Gaps:
        coverage->sampling.total_ns += coverage->samples.off ? 0 : FIELDS_OF(Gaps, event).DurationNs;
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
                               FIELDS_OF(GCCreateSegment, event).Type == SEGMENT_PINNED;
        coverage->saw_segment = true;
        break;
    default:
        break;
    }
}

void coverage_note_sample(struct coverage *coverage, uint32_t key, const struct allocation_sample *sample)
{
    struct sample_totals *totals = &coverage->samples;

    if (sample_is_by_type(key))
        return;
    *(sample->heap == HEAP_SMALL ? &totals->small_bytes : &totals->large_bytes) += sample->bytes;
    totals->at_random |= key == EVENT_AllocationSampled;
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
