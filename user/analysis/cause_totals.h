/* A process's pause time by cause, and its worst pauses, in constant memory. */
#pragma once

#include "analysis/gc/collections.h"

#define WORST_PAUSES 5

struct worst_pause {
    uint64_t pause_ns;
    uint64_t time_ns;
    uint32_t number;
    uint32_t generation;
    enum cause cause;
    char *words;
};

/* A zeroed struct is empty. */
struct cause_totals {
    uint64_t gcs[CAUSE_COUNT];
    uint64_t pause_ns[CAUSE_COUNT]; /* the whole pauses of those GCs */
    uint64_t share_ns[SHARE_COUNT];
    uint64_t without_evidence;              /* GCs, in a trace that should have it for each */
    struct worst_pause worst[WORST_PAUSES]; /* longest first */
    size_t worst_count;
};

/* Returns 0 or -ENOMEM. */
int cause_totals_count(struct cause_totals *totals, const struct collection *collection);
void cause_totals_free(struct cause_totals *totals);
