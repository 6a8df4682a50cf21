/* Gathers the events of one runtime into whole collections: the paired boundaries, and what the GC's history
 * events add about sizes and reasons. It holds two collections at most, however long it runs. */
#pragma once

#include "clr/event.h"
#include "clr/pairing.h"

#define MECHANISM_CONCURRENT 0x1
#define MECHANISM_COMPACTION 0x2

/* Summed over the heaps. */
struct generation_history {
    uint64_t before_bytes;
    uint64_t objects_before_bytes; /* without free space */
    uint64_t objects_after_bytes;
};

struct collection {
    struct paired_gc gc;
    uint32_t heaps;      /* how many the GC had; 0 if its history was not seen */
    uint32_t heaps_seen; /* of those, the ones whose history has come */
    uint64_t history_tid;
    uint32_t mechanisms;
    struct generation_history generations[GENERATION_COUNT];
    uint64_t before_bytes;
    bool had_nested;     /* for a background GC: others ran during it */
    bool gen0_collected; /* and one before its final pause, in which it would have swept gen0 itself */
    bool knows_allocation;
    uint64_t allocated_bytes; /* since the collection before */
};

struct collection_sink {
    int (*collection)(void *context, const struct collection *collection);
    int (*pause)(void *context, const struct paired_pause *pause);
    void *context;
};

struct collections {
    struct pairing pairing;
    struct collection blocking;
    struct collection background;
    bool awaiting_history; /* under Server GC a background GC's history comes after its end */
    bool knows_objects;
    uint64_t objects_bytes[GENERATION_COUNT]; /* what the last collection left */
};

/* A zeroed struct is ready. These return what the sink does. */
int collections_take(struct collections *collections, const struct event *event,
                     const struct collection_sink *sink);
int collections_finish(struct collections *collections, const struct collection_sink *sink);

static inline bool collection_has_history(const struct collection *collection)
{
    return collection->heaps && collection->heaps_seen == collection->heaps;
}
