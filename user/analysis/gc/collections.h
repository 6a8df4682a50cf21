/* Gathers the events of one runtime into whole collections: the paired boundaries, and what the GC's history
 * events add about sizes and reasons. It holds two collections at most, however long it runs. */
#pragma once

#include "analysis/causes/attribution.h"
#include "analysis/gc/allocation_meter.h"

#define MECHANISM_CONCURRENT 0x1
#define MECHANISM_COMPACTION 0x2

/* Summed over the heaps. */
struct generation_history {
    uint64_t before_bytes;
    uint64_t objects_before_bytes; /* without free space */
    uint64_t objects_after_bytes;
    uint64_t free_after_bytes;
    uint64_t survival_percents; /* each heap's, in whole percent */
};

struct root_marking {
    uint64_t duration_ns;
    uint64_t promoted_bytes;
};

struct collection {
    struct paired_gc gc;
    uint16_t instance;   /* of the runtime, where a process has several */
    uint32_t heaps;      /* how many the GC had; 0 if its history was not seen */
    uint32_t heaps_seen; /* of those, the ones whose history has come */
    uint64_t history_tid;
    uint32_t mechanisms;
    uint32_t pause_mode;
    uint32_t memory_load_percent;
    /* The GC's account of its choice of generation, from the heap that chose the oldest. See condemned.h. */
    uint32_t condemned_generations;
    uint32_t condemned_conditions;
    uint32_t global_conditions;
    struct generation_history generations[GENERATION_COUNT];
    struct root_marking roots[MARK_ROOT_COUNT];
    uint32_t times_us[RUNTIME_TIME_COUNT];
    struct {
        uint32_t heaps;
        uint64_t last_ns;
        uint64_t waited_ns; /* summed over the heaps, for the last */
    } cards_done;           /* the last kind of root that a young GC's heaps mark apart */
    struct work work;
    uint64_t before_bytes;
    uint64_t peak_bytes;
    uint64_t committed_bytes; /* after it; 0 if the runtime does not say */
    struct moment start;
    struct counted counted;     /* the last to come before its end */
    struct allocated allocated; /* since the collection that ended before it */
    struct explanation explanation;
    char *logged_words;  /* only from a gc_log */
    bool lacks_evidence; /* on one of its pauses, in a trace that should have it */

    /* Only for a background GC. */
    bool had_nested;         /* others ran during it */
    uint64_t marking_ns;     /* when it began to mark beside the program */
    uint64_t final_pause_ns; /* when that ended, and its final pause began */
    struct moment sweep;     /* when that ended, and it began to sweep */
    struct moment end;
};

struct collection_sink {
    int (*collection)(void *context, const struct collection *collection);
    int (*pause)(void *context, const struct paired_pause *pause, const struct explanation *explanation);
    void *context;
};

struct collections {
    uint16_t instance;
    struct pairing pairing;
    struct attribution attribution;
    struct collection blocking;
    struct collection background;
    bool awaiting_history; /* under Server GC a background GC's history comes after its end */
    struct allocation_meter meter;
    struct sample_totals samples; /* the process's, kept up to date by the caller, like the next two */
    struct counted counted;
    uint32_t forced_number; /* of the last GC that gctrace asked for */
    uint64_t paused_ns;
    uint64_t marked_ns; /* when a heap last finished with a kind of root */
    uint32_t last_number;
    uint64_t skipped; /* GC numbers between those that were seen */
};

/* Whether an event is one that collections are made from; and if so, which runtime of its process it is from.
 */
bool collections_want(const struct event *event, uint16_t *instance);

/* A zeroed struct is ready. These return what the sink does. */
int collections_take(struct collections *collections, const struct event *event,
                     const struct collection_sink *sink);
int collections_finish(struct collections *collections, const struct collection_sink *sink);

/* For when the events go off: whatever has begun will not be seen to end. */
int collections_interrupt(struct collections *collections, const struct collection_sink *sink);

static inline bool collection_has_history(const struct collection *collection)
{
    return collection->heaps && collection->heaps_seen == collection->heaps;
}

/* For explanation_words. A background GC promotes beside the program, and not in its pauses. */
static inline uint64_t collection_promoted_in_pause(const struct collection *collection)
{
    return collection->gc.kind == GC_BACKGROUND ? UINT64_MAX : sum_generations(collection->gc.promoted_bytes);
}

static inline char *collection_cause_words(const struct collection *collection)
{
    return explanation_words(&collection->explanation, collection_promoted_in_pause(collection));
}

/* As in PerfView: the mean over the heaps. Negative for a generation that was not collected. */
static inline int64_t collection_survival_percent(const struct collection *collection,
                                                  enum generation generation)
{
    if (!collection_has_history(collection) ||
        (generation > collection->gc.generation && collection->gc.generation != GEN2))
        return -1;
    return (int64_t)(collection->generations[generation].survival_percents / collection->heaps);
}
