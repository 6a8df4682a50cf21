/* The sums over any run of one process's collections. It is a plain value of a fixed size. */
#pragma once

#include "analysis/gc/condemned.h"

#define HIGH_MEMORY_LOAD_PERCENT 85
#define LONG_SUSPENSION_NS 5000000
#define PAUSE_BUCKETS 14

/* A count, a sum and the largest. */
struct statistic {
    uint64_t count;
    uint64_t sum;
    uint64_t max;
    uint32_t max_number; /* of the GC that had the largest */
};

struct generation_rollup {
    struct statistic pause_ns;
    uint64_t induced;
    bool knows_allocated; /* of any of its GCs */
    uint64_t allocated_bytes;
    uint64_t promoted_bytes;
    uint64_t max_peak_bytes;
    uint64_t max_suspend_ns;
};

/* The size of what is left after each full GC. */
struct old_growth {
    uint64_t samples;
    uint64_t rises;
    uint64_t first_bytes;
    uint64_t last_bytes;
    uint64_t first_ns;
    uint64_t last_ns;
};

/* Of the young GCs that small objects triggered. */
struct young_totals {
    uint64_t count;
    uint64_t gen0_bytes; /* on each heap, before them */
    /* The time that does not grow with gen0: all but planning, which can visit each dead object, and delays.
     */
    uint64_t fixed_ns;
    uint64_t survived_bytes;
    uint64_t survived_again_bytes;
};

/* Of the gen2 GCs that nobody asked for. */
struct full_totals {
    uint64_t count;
    uint64_t died_bytes;    /* in gen2 */
    uint64_t entered_bytes; /* gen2, by any blocking GC */
    struct statistic blocking_ns;
    uint64_t blocking_delay_ns;
    uint32_t blocking_cause; /* of the longest of those, like the next: see condemned.h */
    uint32_t blocking_pause_mode;
};

struct pinning_totals {
    struct statistic objects;
    uint64_t young_bytes; /* after each GC, like the next */
    uint64_t young_free_bytes;
};

/* The objects that waited for their finalizer after the last GC. */
struct finalizer_queue {
    uint64_t objects;
    uint64_t rises;      /* in a row */
    uint64_t most_bytes; /* that one GC kept for them */
};

/* Over the GCs that have the kernel's evidence. */
struct cause_totals {
    uint64_t explained;
    uint64_t gcs[CAUSE_COUNT];
    uint64_t pause_ns[CAUSE_COUNT]; /* the whole pauses of those GCs */
    uint64_t share_ns[SHARE_COUNT];
    uint64_t longest_share_ns[SHARE_COUNT]; /* of one GC */
    uint64_t worst_ns;
    enum cause worst_cause;
    uint64_t without_evidence; /* GCs, in a trace that should have it for each */
};

/* A zeroed struct is empty. */
struct gc_totals {
    uint64_t count;
    uint64_t by_generation[GEN2 + 1];
    uint64_t background;
    uint64_t pause_ns;
    uint64_t restart_ns;
    uint64_t setup_ns;
    uint64_t pause_buckets[GEN2 + 1][PAUSE_BUCKETS]; /* each pause is in the first that it fits */
    struct allocated allocated;
    struct cause_totals causes;
    struct generation_rollup generations[GEN2 + 1];
    struct statistic pause_ns_by_reason[REASON_KINDS];
    /* A delay is what the kernel or a slow suspension took of a pause. */
    uint64_t delay_ns_by_reason[REASON_KINDS];
    uint64_t old_pause_ns, old_delay_ns; /* of the gen1 and gen2 GCs that nobody asked for */
    struct statistic pause_ns_by_condemned[CONDEMNED_CAUSE_COUNT];
    struct statistic mark_ns[MARK_ROOT_COUNT];
    uint64_t mark_promoted_bytes[MARK_ROOT_COUNT];
    struct work work;
    struct statistic first_pause_ns, marking_ns, final_pause_ns,
        sweeping_ns; /* the phases of background GCs */
    struct statistic long_suspend_ns;
    uint64_t undelayed_suspend_ns; /* of those */
    struct statistic high_memory_load;
    struct statistic memory_load;
    struct statistic committed_bytes;
    uint64_t compacting;
    uint64_t heap_changes;
    uint32_t fewest_heaps;
    uint32_t most_heaps;
    struct old_growth growth;
    struct young_totals young;
    struct full_totals full;
    struct pinning_totals pinning;
    struct finalizer_queue finalizer_queue;

    /* From the last GC that said. */
    uint64_t last_after_bytes[GENERATION_COUNT];
    uint64_t last_free_bytes[GENERATION_COUNT];
    uint64_t unused_free_bytes[GENERATION_COUNT]; /* before the last gen2 GC */
    uint64_t last_committed_bytes;
    uint32_t last_heaps;
    uint32_t last_pause_mode;
};

/* The longest pause in each bucket. */
extern const uint64_t pause_bucket_limits_ns[PAUSE_BUCKETS];

void gc_totals_add(struct gc_totals *totals, const struct collection *collection);

/* The count and the sum of the pauses of the GCs whose reason belongs. */
struct statistic gc_totals_of_reasons(const struct gc_totals *totals, bool (*belongs)(uint32_t reason));
/* That sum without their delays. */
uint64_t gc_totals_undelayed_ns(const struct gc_totals *totals, bool (*belongs)(uint32_t reason));

void statistic_add(struct statistic *statistic, uint64_t value, uint32_t number);

static inline uint64_t statistic_mean(const struct statistic *statistic)
{
    return statistic->count ? statistic->sum / statistic->count : 0;
}
