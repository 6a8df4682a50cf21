/* What the analysis knows of one process. It is a plain value: it points to nothing of the source's or the
 * analysis's, so it can outlive both. Every view and every finding is drawn from it. */
#pragma once

#include "analysis/gc/coverage.h"
#include "analysis/gc/gc_log.h"
#include "analysis/gc/gc_totals.h"
#include "analysis/gc/histogram.h"
#include "analysis/gc/object_counts.h"
#include "analysis/gc/worst_pauses.h"
#include "analysis/memory/memory_log.h"
#include "analysis/stacks/allocations.h"
#include "analysis/wall_clock.h"
#include "clr/gc_settings.h"

/* A pause that has been reported as going on, and whose end has not come. */
struct open_pause {
    uint64_t begin_ns; /* 0 if there is none */
    uint64_t elapsed_ns;
    enum cause cause;
    char *words;
};

struct process_result {
    /* What it is. */
    uint32_t pid;
    struct description description; /* whose texts are its own, and NULL if unknown */
    bool described;                 /* by gctrace, at its start */
    struct gc_settings settings;
    struct clr_GCSettingsRundown rundown_settings; /* zeroes if there is none */

    /* What the trace has of it, and how whole that is. */
    uint64_t first_ns;
    uint64_t last_ns;
    struct wall_clock wall_clock;
    struct coverage coverage;
    uint64_t events;
    uint64_t runtime_events; /* of those, the runtime provider's */
    uint64_t gc_events;      /* of those, the ones that collections are made from */
    uint64_t filtered;
    uint64_t lost;
    uint64_t gaps;
    uint64_t gaps_ns;
    uint32_t first_gc_number;
    uint64_t unseen_gcs; /* those that the numbers skip after that */
    enum tail tail;
    bool oom_killed;
    bool has_rundown; /* by any tool */
    uint32_t rundowns;
    uint32_t rundown_outcome; /* of the last */
    uint32_t forced_number;   /* of the GC that the trace forced, or 0 */
    uint32_t forcing_outcome;

    /* What its GC did. */
    struct gc_totals totals;
    struct histogram *pauses; /* NULL if the analysis keeps little */
    struct worst_pauses worst_pauses;
    struct open_pause open_pause;
    uint64_t other_pauses; /* in which no collection worked, as when DATAS changes the heap count */
    uint64_t other_pause_ns;
    struct statistic allocation_wait_ns; /* of threads, for a background GC */
    bool has_sample_check;               /* samples do not say which of several runtimes they are from */
    struct sample_check sample_check;

    struct memory_log memory;

    /* Only if the analysis was asked for them. The last two are whole once the process has ended. */
    struct gc_log gcs;
    struct object_counts object_counts;
    struct allocation_profile allocations;
};

void process_result_free(struct process_result *process);

/* Sums the GCs in `gcs` whose first pause began from `from_ns` and before `to_ns`. Returns 0 or -errno. */
int process_totals_between(const struct process_result *process, uint64_t from_ns, uint64_t to_ns,
                           struct gc_totals *totals, struct histogram *pauses);

bool process_is_complete(const struct process_result *process);
unsigned process_runtime_major(const struct process_result *process); /* 0 if unknown */
uint64_t
process_watched_ns(const struct process_result *process); /* the part of its trace in which GCs were seen */
uint64_t process_sampled_ns(const struct process_result *process); /* and in which allocation samples were */
double process_paused_percent(const struct process_result *process); /* of the time that was watched */

/* A short name for people, of 63 bytes at most. */
struct label {
    char text[64];
};

/* At most that many bytes of the text, and only whole characters. */
struct label label_of(const char *text, size_t length);

/* The container's name, or the start of its id, or nothing. */
struct label process_container_label(const struct process_result *process);
struct label process_label(const struct process_result *process);

static inline bool process_wants_evidence(const struct process_result *process)
{
    return process->description.evidence_kinds || process->description.missing_evidence;
}
