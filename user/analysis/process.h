/* What is known of one process: what it is, totals of its collections, and how whole its events are. */
#pragma once

#include "analysis/cause_totals.h"
#include "analysis/gc/coverage.h"
#include "analysis/gc/histogram.h"
#include "analysis/gc/object_counts.h"
#include "analysis/profile.h"
#include "analysis/wall_clock.h"

/* Runtimes in one process, as a Windows trace can have. The collections of any more are left out. */
#define MAX_INSTANCES 8

struct gc_totals {
    uint64_t count;
    uint64_t by_generation[GEN2 + 1];
    uint64_t background;
    uint64_t pause_ns;
    uint64_t restart_ns;
    uint64_t setup_ns;
    struct histogram pauses;
    /* Stops in which no collection worked, as when DATAS changes the heap count. */
    uint64_t other_pauses;
    uint64_t other_pause_ns;
    uint32_t fewest_heaps;
    uint32_t most_heaps;
};

/* A pause that has been reported as going on, and whose end has not come. */
struct open_pause {
    uint64_t begin_ns; /* 0 if there is none */
    uint64_t elapsed_ns;
    enum cause cause;
    char *words;
};

struct process {
    uint32_t pid;
    char *command; /* NULL if unknown, like the next six */
    char *name;    /* of its entry assembly or program */
    char *runtime_version;
    char *container; /* its id */
    char *container_name;
    char *pod;
    char *namespace;
    bool described; /* by gctrace, at its start */
    enum gc_mode mode;
    uint32_t server_heaps;   /* the most that Server GC may use; 0 if unknown */
    uint32_t evidence_kinds; /* bits of enum evidence_kind, like the next */
    uint32_t missing_evidence;

    uint64_t trigger_tid; /* the last thread that needed a GC */
    bool has_settings;
    struct clr_GCSettingsRundown settings;

    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t events;
    uint64_t runtime_events; /* of those, the runtime provider's */
    uint64_t gc_events;      /* of those, the ones that collections are made from */
    uint64_t filtered;
    uint64_t lost;
    uint64_t gaps;
    uint64_t gaps_ns;
    enum tail tail;
    bool oom_killed;
    bool has_rundown; /* by any tool */
    uint32_t rundowns;
    uint32_t rundown_outcome; /* of the last */
    uint32_t forced_number;   /* of the GC that the trace forced, or 0 */
    uint32_t forcing_outcome;
    uint32_t any_forced_number; /* of the last GC that any trace forced, or 0 */

    struct wall_clock wall_clock;
    struct coverage coverage;
    struct open_pause open_pause;
    struct gc_totals totals;
    struct gc_profile profile;
    struct cause_totals causes;
    struct object_counts object_counts;
    struct collections *instances[MAX_INSTANCES];
};

/* Takes note of what an event says about the process as a whole. */
void process_note(struct process *process, const struct event *event);
int process_count(struct process *process, const struct collection *collection); /* 0 or -ENOMEM */
void process_free(struct process *process);

uint64_t process_unseen_gcs(const struct process *process); /* those that the numbers skip */
bool process_is_complete(const struct process *process);
unsigned process_runtime_major(const struct process *process); /* 0 if unknown */
uint64_t process_watched_ns(const struct process *process); /* the part of its trace in which GCs were seen */
double process_paused_percent(const struct process *process); /* of that */

/* A short name for people, of 63 bytes at most. */
struct label {
    char text[64];
};

/* The container's name, or the start of its id, or nothing. */
struct label process_container_label(const struct process *process);
struct label process_label(const struct process *process);

static inline bool process_wants_evidence(const struct process *process)
{
    return process->evidence_kinds || process->missing_evidence;
}
