#include "analysis/gc/worst_pauses.h"

#include <errno.h>
#include <stdlib.h>

int worst_pauses_rank(struct worst_pauses *worst, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;
    size_t place = worst->count;
    char *words;

    while (place && worst->items[place - 1].pause_ns < gc->pause_ns)
        place--;
    if (place == WORST_PAUSES || !collection->explanation.given)
        return 0;
    words = collection_cause_words(collection);
    if (!words)
        return -ENOMEM;
    if (worst->count == WORST_PAUSES)
        free(worst->items[--worst->count].words);
    memmove(&worst->items[place + 1], &worst->items[place], (worst->count++ - place) * sizeof(*worst->items));
    worst->items[place] = (struct worst_pause){
        gc->pause_ns, gc->time_ns, gc->number, gc->generation, collection->explanation.cause, words};
    return 0;
}

void worst_pauses_free(struct worst_pauses *worst)
{
    for (size_t i = 0; i < worst->count; i++)
        free(worst->items[i].words);
}
