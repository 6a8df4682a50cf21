#include "analysis/causes/attribution.h"

#include "base/util.h"

static void turn_to(struct attribution *attribution, const struct paired_pause *pause)
{
    if (attribution->pause_begin_ns != pause->begin_ns)
        evidence_clear(&attribution->pause);
    attribution->pause_begin_ns = pause->begin_ns;
}

int attribution_take(struct attribution *attribution, struct pairing *pairing, const struct event *event)
{
    struct clr_PauseEvidence record = FIELDS_OF(PauseEvidence, event);
    const struct paired_pause *pause = pairing_pause_of(pairing, event->tid);
    struct evidence_times earlier;
    int result = 0;

    if (!pause)
        return 0;
    turn_to(attribution, pause);
    earlier = attribution->pause.times;
    if (pause->number && pairing->blocking.stage != GC_ABSENT && pause->number == pairing->blocking.number)
        result = evidence_add(&attribution->blocking, event->pid, &record, &earlier, PHASE_RESTARTING);
    /* A record from the middle of a pause means that a young GC follows, and takes all but the suspension. */
    else if (pause->number || pause->reason == SUSPEND_FOR_GC_PREP)
        result = evidence_add(&attribution->background, event->pid, &record, &earlier,
                              record.Phase == PHASE_RESTARTING ? PHASE_RESTARTING : PHASE_SUSPENDING);
    return result ? result
                  : evidence_add(&attribution->pause, event->pid, &record, &earlier, PHASE_RESTARTING);
}

void attribution_start_gc(struct attribution *attribution, const struct paired_gc *gc)
{
    /* Also for a background GC, which may turn out to be a blocking one. */
    evidence_clear(&attribution->blocking);
    if (gc->kind == GC_BACKGROUND)
        evidence_clear(&attribution->background);
}

struct explanation attribution_of_gc(const struct attribution *attribution, const struct paired_gc *gc)
{
    if (!attribution->wanted)
        return (struct explanation){0};
    return explain((struct pause_lengths){gc->pause_ns, gc->suspend_ns, gc->restart_ns},
                   gc->kind == GC_BACKGROUND ? &attribution->background : &attribution->blocking,
                   attribution->missing);
}

struct explanation attribution_of_pause(struct attribution *attribution, const struct paired_pause *pause)
{
    if (!attribution->wanted)
        return (struct explanation){0};
    turn_to(attribution, pause);
    return explain((struct pause_lengths){saturating_sub(pause->end_ns, pause->begin_ns),
                                          saturating_sub(pause->suspended_ns, pause->begin_ns),
                                          saturating_sub(pause->end_ns, pause->restarting_ns)},
                   &attribution->pause, attribution->missing);
}

void attribution_free(struct attribution *attribution)
{
    evidence_clear(&attribution->pause);
    evidence_clear(&attribution->blocking);
    evidence_clear(&attribution->background);
}
