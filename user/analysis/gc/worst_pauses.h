/* A process's longest pauses, with their causes in words. */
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
struct worst_pauses {
    struct worst_pause items[WORST_PAUSES]; /* longest first */
    size_t count;
};

/* Takes a collection as it is delivered, with its evidence. Returns 0 or -ENOMEM. */
int worst_pauses_rank(struct worst_pauses *worst, const struct collection *collection);
void worst_pauses_free(struct worst_pauses *worst);
