/* Gives each record of the kernel's evidence to the pause and the GC that it is about, sharing a pause out
 * among GCs as the pairing does. */
#pragma once

#include "analysis/causes/causes.h"
#include "clr/event.h"
#include "clr/pairing.h"

/* A zeroed struct explains nothing. */
struct attribution {
    bool wanted;
    uint32_t missing;
    uint64_t pause_begin_ns; /* of the pause that the next is about */
    struct evidence pause;
    struct evidence blocking;
    struct evidence background;
};

/* Takes an EVENT_PauseEvidence. Returns 0 or -ENOMEM. */
int attribution_take(struct attribution *attribution, struct pairing *pairing, const struct event *event);

void attribution_start_gc(struct attribution *attribution, const struct paired_gc *gc);
struct explanation attribution_of_gc(const struct attribution *attribution, const struct paired_gc *gc);
struct explanation attribution_of_pause(struct attribution *attribution, const struct paired_pause *pause);
void attribution_free(struct attribution *attribution);
