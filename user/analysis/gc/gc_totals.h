/* The sums over any run of one process's collections. It is a plain value of a fixed size. */
#pragma once

#include "analysis/gc/condemned.h"
#include "analysis/gc/histogram.h"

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

/* Over the GCs that have the kernel's evidence. */
struct cause_totals {
    uint64_t explained;
    uint64_t gcs[CAUSE_COUNT];
    uint64_t pause_ns[CAUSE_COUNT]; /* the whole pauses of those GCs */
    uint64_t share_ns[SHARE_COUNT];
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
    struct histogram pauses;
    uint64_t pause_buckets[GEN2 + 1][PAUSE_BUCKETS]; /* each pause is in the first that it fits */
    struct allocated allocated;
    struct cause_totals causes;
    struct generation_rollup generations[GEN2 + 1];
    struct statistic pause_ns_by_reason[REASON_KINDS];
    struct statistic pause_ns_by_condemned[CONDEMNED_CAUSE_COUNT];
    struct statistic mark_ns[MARK_ROOT_COUNT];
    uint64_t mark_promoted_bytes[MARK_ROOT_COUNT];
    struct work work;
    struct statistic first_pause_ns, marking_ns, final_pause_ns,
        sweeping_ns; /* the phases of background GCs */
    struct statistic long_suspend_ns;
    struct statistic high_memory_load;
    struct statistic memory_load;
    struct statistic committed_bytes;
    uint64_t compacting;
    uint64_t heap_changes;
    uint32_t fewest_heaps;
    uint32_t most_heaps;
    struct old_growth growth;

    /* From the last GC that said. */
    uint64_t last_after_bytes[GENERATION_COUNT];
    uint64_t last_free_bytes[GENERATION_COUNT];
    uint64_t last_committed_bytes;
    uint32_t last_heaps;
    uint32_t last_pause_mode;
};

/* The longest pause in each bucket. */
extern const uint64_t pause_bucket_limits_ns[PAUSE_BUCKETS];

void gc_totals_add(struct gc_totals *totals, const struct collection *collection);

/* The count and the sum of the pauses of the GCs whose reason belongs. */
struct statistic gc_totals_of_reasons(const struct gc_totals *totals, bool (*belongs)(uint32_t reason));

void statistic_add(struct statistic *statistic, uint64_t value, uint32_t number);

static inline uint64_t statistic_mean(const struct statistic *statistic)
{
    return statistic->count ? statistic->sum / statistic->count : 0;
}
