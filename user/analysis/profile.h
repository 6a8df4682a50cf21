/* What a report says of all of a process's collections, summed as they come, in bounded memory. */
#pragma once

#include "analysis/gc/condemned.h"
#include "base/map.h"

#define HIGH_MEMORY_LOAD_PERCENT 85
#define LONG_SUSPENSION_NS 5000000
#define MAX_WAITING_THREADS 32768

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

struct gc_profile {
    struct generation_rollup generations[GEN2 + 1];
    struct statistic pause_ns_by_reason[REASON_KINDS];
    struct statistic pause_ns_by_cause[CONDEMNED_CAUSE_COUNT];
    struct statistic mark_ns[MARK_ROOT_COUNT];
    uint64_t mark_promoted_bytes[MARK_ROOT_COUNT];
    struct statistic first_pause_ns, marking_ns, final_pause_ns,
        sweeping_ns; /* the phases of background GCs */
    struct statistic allocation_wait_ns;
    struct statistic long_suspend_ns;
    struct statistic high_memory_load;
    struct statistic memory_load;
    struct statistic committed_bytes;
    uint64_t last_committed_bytes;
    uint64_t compacting;
    uint64_t heap_changes;
    uint32_t last_heaps;
    uint32_t last_pause_mode;
    struct old_growth growth;
    struct map waiting; /* tid -> since when */
};

void profile_count(struct gc_profile *profile, const struct collection *collection);

/* Takes the beginning or end of a thread's wait, for a background GC, to allocate. */
void profile_note_wait(struct gc_profile *profile, const struct event *event);
void profile_free(struct gc_profile *profile);

static inline uint64_t statistic_mean(const struct statistic *statistic)
{
    return statistic->count ? statistic->sum / statistic->count : 0;
}
