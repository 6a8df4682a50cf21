/* The few things about a process that call for action. Every other file in this folder but remedies.c is one
 * kind of finding: NAME.c defines `finding_NAME`, and the build lists them by their names. */
#pragma once

#include "analysis/result.h"
#include "base/value.h"

#define MAX_FIGURES 8
#define MAX_SETTINGS 2
#define MAX_EXPLAINED 3
/* Shorter traces are mostly start-up, and a few GCs decide their share of the time. */
#define MIN_GCS_FOR_SHARE 10
#define MIN_GCS_FOR_GROWTH 5
#define MIN_GCS_FOR_DEATHS 3
/* One of these matters, however rare. */
#define LONG_PAUSE_NS (50 * NS_PER_MS)

struct figure {
    const char *name;
    enum unit unit;
    struct value value;
};

#define FIGURE(name, unit, number)           \
    {                                        \
        name, UNIT_##unit, number_of(number) \
    }

#define TEXT_FIGURE(name, text)        \
    {                                  \
        name, UNIT_TEXT, text_of(text) \
    }

/* In these texts, as in a finding's sentence, {name} stands for that figure. Any may be NULL. */
struct remedy {
    const char *advice;
    const char *price;
    const char *command; /* that digs further */
};

/* One of the GC's, or else any variable of the environment. A test must try each. */
struct advised_setting {
    bool is_of_gc;
    enum gc_setting setting;
    uint64_t number;
    const char *variable;
    const char *text;
};

/* It borrows any text from the result. */
struct finding {
    const char *sentence;
    struct figure figures[MAX_FIGURES];
    uint64_t cost; /* in bytes or in pause time, if its kind is ranked by that */
    /* What depends on the case. For what these lack, findings_of takes its kind's. */
    struct remedy remedy;
    struct advised_setting settings[MAX_SETTINGS];
    size_t setting_count;
    enum sample_set samples;

    unsigned causes; /* how many of the process's other findings lead to it, one through another */
    const struct finding_kind *kind;
};

/* The order of findings. Within a rank the costliest comes first. */
enum rank {
    RANK_KILLED,
    RANK_AT_HEAP_LIMIT,
    RANK_NEAR_LIMIT,
    RANK_BY_BYTES,
    RANK_RISK,
    RANK_NOT_IN_TOTALS,
    RANK_BY_TIME,
    RANK_SYMPTOM,
};

struct finding_kind {
    const char *name; /* stable, for programs */
    enum rank rank;
    bool is_of_memory; /* so `gctrace memory` shows it */
    const char *title;
    struct remedy remedy;
    enum sample_set samples; /* whose methods are behind it */
    /* Those of its rank that it can be the cause of. They then come after it, and cost no more than it does.
     */
    const struct finding_kind *explains[MAX_EXPLAINED];
    const char *condition; /* for the manual: when it is reported */
    /* Sets the sentence and the figures, and returns whether the process has it. */
    bool (*find)(const struct process_result *process, struct finding *finding);
    /* Whether a GC is one of those that it is about. NULL if it is about none. */
    bool (*concerns)(const struct collection *collection);
};

enum {
#define FINDING(name) FINDING_##name,
#include "findings.def"
#undef FINDING
    FINDING_KINDS
};

#define FINDING(name) extern const struct finding_kind finding_##name;
#include "findings.def"
#undef FINDING

/* In order of rank. */
void finding_kinds(const struct finding_kind *kinds[FINDING_KINDS]);

/* Returns how many it stored, in the order in which to show them. */
size_t findings_of(const struct process_result *process, bool only_memory,
                   struct finding findings[FINDING_KINDS]);

/* All but `no-gcs`, which is about a trace and not about its process. */
size_t findings_while_watching(const struct process_result *process, struct finding findings[FINDING_KINDS]);

/* The last sample's resident bytes of a part. */
static inline uint64_t part_bytes(const struct process_result *process, enum part part)
{
    return process->memory.account.parts[part].resident_bytes;
}

/* Whether that is worth a finding. Under a limit of less than 200 MB, a quarter of the limit will do for the
 * 50 MB. */
#define MUCH_CONDITION " 50 MB and a quarter of the resident memory"
bool is_much_memory(const struct process_result *process, uint64_t bytes);

/* Whether that much pause time is that share of all that was watched. */
bool is_percent_of_time(const struct process_result *process, uint64_t pause_ns, unsigned percent);

/* The free space among a generation's objects, and those objects, by the last sample or else the last GC. */
uint64_t free_bytes_in(const struct process_result *process, enum generation generation);
uint64_t objects_bytes_in(const struct process_result *process, enum generation generation);

/* For the kinds that are about one share of the pause time. */
#define DELAY_CONDITION \
    " took a fifth of the pause time, 10 ms, and either 1% of all time or 50 ms of one pause"
bool find_delay(const struct process_result *process, struct finding *finding, enum share share);

/* For the kinds that are about the search of one kind of root. The time that it takes to mark what those keep
 * alive is not theirs, since that would be reached in some other way. */
#define SEARCH_CONDITION                                                                                 \
    " took a quarter of the pause time, 50 ms, 1% of all time and 0.5 ms a GC, apart from marking what " \
    "survived"
bool find_search(const struct process_result *process, struct finding *finding, enum work_phase phase,
                 enum mark_root root);

/* For `concerns`. */
bool is_full_gc(const struct collection *collection);
bool is_delayed_by(const struct collection *collection, enum share share);
bool is_spent_on(const struct collection *collection, enum work_phase phase);
