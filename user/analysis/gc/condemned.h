/* Why a GC ran, and why it took the generation that it did, in plain words. The GC records every test that it
 * made; this picks the one that decided. */
#pragma once

#include "analysis/gc/collections.h"

#define CONDEMNED_CAUSE_COUNT 25

struct condemned_cause {
    const char *name;
    const char *words;
    enum {
        MAY_BE_BACKGROUND,
        BLOCKS_FOR_MEMORY,
        BLOCKS_TO_COMPACT,
    } blocks;
};

/* An index below CONDEMNED_CAUSE_COUNT. */
unsigned condemned_cause_of(const struct collection *collection);
struct condemned_cause condemned_cause(unsigned index);

/* For a reason below REASON_KINDS. */
const char *reason_in_words(uint32_t reason);

/* The GC packs four generations into a word, two bits each. This is the one that a heap settled on. */
static inline uint32_t condemned_by_heap(uint32_t generations)
{
    return generations >> 2 & 3;
}
