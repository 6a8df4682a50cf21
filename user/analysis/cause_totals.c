#include "analysis/cause_totals.h"

#include <errno.h>
#include <stdlib.h>

static int rank(struct cause_totals *totals, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;
    size_t place = totals->worst_count;
    char *words;

    while (place && totals->worst[place - 1].pause_ns < gc->pause_ns)
        place--;
    if (place == WORST_PAUSES)
        return 0;
    words = collection_cause_words(collection);
    if (!words)
        return -ENOMEM;
    if (totals->worst_count == WORST_PAUSES)
        free(totals->worst[--totals->worst_count].words);
    memmove(&totals->worst[place + 1], &totals->worst[place],
            (totals->worst_count++ - place) * sizeof(*totals->worst));
    totals->worst[place] = (struct worst_pause){
        gc->pause_ns, gc->time_ns, gc->number, gc->generation, collection->explanation.cause, words};
    return 0;
}

int cause_totals_count(struct cause_totals *totals, const struct collection *collection)
{
    const struct explanation *explanation = &collection->explanation;

    if (!explanation->given)
        return 0;
    totals->gcs[explanation->cause]++;
    totals->pause_ns[explanation->cause] += collection->gc.pause_ns;
    for (int share = 0; share < SHARE_COUNT; share++)
        totals->share_ns[share] += explanation->share_ns[share];
    totals->without_evidence += !(explanation->missing & EVIDENCE_BIT(BOUNDARIES)) &&
                                explanation->evidence->records < collection->gc.pauses;
    return rank(totals, collection);
}

void cause_totals_free(struct cause_totals *totals)
{
    for (size_t i = 0; i < totals->worst_count; i++)
        free(totals->worst[i].words);
}
