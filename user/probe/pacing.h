/* Makes a sender of events that must not be lost keep to one loader's pace. It sends a window while the
 * loader takes the one before, and gives up on a loader that is too slow. */
#pragma once

#include "probe/consumers.h"
#include "probe/staging.h"

struct pacing {
    struct consumers *consumers;
    struct staging *staging;
    struct consumer *consumer;
    uint64_t token;
    uint64_t patience_ns; /* for one wait */
    uint64_t window_bytes;
    uint64_t sent_bytes;    /* in this window */
    uint64_t earlier_bytes; /* in those before */
    uint64_t waited_ns;
    uint32_t credits; /* the consumer's, when it was last asked for one */
    bool has_asked;
    bool given_up;
};

/* Call it with the consumers' lock held. */
struct pacing pacing_for(struct consumers *consumers, struct staging *staging, struct consumer *consumer,
                         uint64_t patience_ns);

/* Counts a record that has been staged, and may wait. For one thread at a time. */
void pacing_count(struct pacing *pacing, const struct record *record);

/* Waits until the loader has taken all that has been sent. */
void pacing_catch_up(struct pacing *pacing);
