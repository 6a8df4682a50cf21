/* Pairs the runtime's boundary events into pauses and collections, and shares each pause out among the
 * collections as PerfView does. The probe library and the analysis both use it, so it allocates nothing. */
#pragma once

#include "clr/enums.h"
#include "clr/payloads.h"

enum generation {
    GEN0,
    GEN1,
    GEN2,
    GEN_LARGE,
    GEN_PINNED,
    GENERATION_COUNT,
};

struct paired_gc {
    enum {
        GC_ABSENT,
        GC_RUNNING,
        GC_ENDED,
        GC_MEASURED
    } stage;
    uint32_t number;
    uint32_t generation;
    uint32_t reason;
    enum gc_kind kind;
    uint64_t time_ns; /* when its first pause began */
    uint64_t start_ns;
    uint64_t end_ns;
    /* Summed over its pauses. The pause includes the other two. */
    uint64_t pause_ns;
    uint64_t suspend_ns;
    uint64_t restart_ns;
    uint32_t pauses;
    /* For a background GC that opens with a young one: the time between the suspension and that GC. Threads
     * are stopped then, but PerfView counts it in neither pause, and so it is not in pause_ns. */
    uint64_t setup_ns;
    /* From GC_MEASURED on. */
    uint64_t after_bytes[GENERATION_COUNT];
    uint64_t promoted_bytes[GENERATION_COUNT];
    uint64_t finalizable_bytes;
    uint64_t finalizable_objects;
    uint32_t pinned_objects;
    uint32_t sync_blocks;
    uint32_t handles;
};

/* One stop of all managed threads for the GC's sake. */
struct paired_pause {
    uint64_t tid; /* of the thread that stops the others; 0 for an unused entry */
    uint64_t begin_ns;
    uint64_t suspended_ns;
    uint64_t restarting_ns;
    uint64_t end_ns;
    uint32_t reason;
    /* The last GC that worked in it. Number 0: none did, as when DATAS changes the heap count. */
    uint32_t number;
    uint32_t generation;
};

/* Threads announce a suspension before they queue for the right to make it, so a few can be open at once. */
#define MAX_OPEN_PAUSES 4

struct pairing {
    struct paired_pause open[MAX_OPEN_PAUSES];
    struct paired_pause *current; /* the one under which the runtime stands still */
    struct paired_gc blocking;
    struct paired_gc background;
    struct paired_gc *ending; /* the one that the next heap statistics describe */
};

/* What one event brought about. */
struct pairing_news {
    const struct paired_gc *started;  /* valid until the next event */
    const struct paired_gc *measured; /* its work is done and its sizes are known; valid likewise */
    bool has_finished;
    struct paired_gc finished; /* nothing more will be added to it */
    bool has_pause;
    struct paired_pause pause;
};

static inline bool pairing_wants(uint32_t key)
{
    return key == EVENT_GCStart || key == EVENT_GCEnd || key == EVENT_GCHeapStats ||
           key == EVENT_GCSuspendEEBegin || key == EVENT_GCSuspendEEEnd || key == EVENT_GCRestartEEBegin ||
           key == EVENT_GCRestartEEEnd;
}

/* Takes the events of one runtime in order of time. A zeroed `struct pairing` is ready. It may start anywhere
 * and survive any loss: a collection whose boundaries were not all seen is left out. */
void pairing_feed(struct pairing *pairing, uint32_t key, uint64_t tid, uint64_t time_ns,
                  const struct payload *payload, struct pairing_news *news);

/* The open pause that this thread is making, or NULL. */
struct paired_pause *pairing_pause_of(struct pairing *pairing, uint64_t tid);

static inline uint64_t sum_generations(const uint64_t bytes[GENERATION_COUNT])
{
    return bytes[GEN0] + bytes[GEN1] + bytes[GEN2] + bytes[GEN_LARGE] + bytes[GEN_PINNED];
}
