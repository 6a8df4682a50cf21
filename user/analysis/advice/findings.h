/* The few things about a process that call for action. Every other file in this folder is one kind of
 * finding: NAME.c defines `finding_NAME`, and the build lists them by their names. */
#pragma once

#include "analysis/result.h"
#include "base/value.h"

#define MAX_FIGURES 8
#define MAX_SETTINGS 2
/* Shorter traces are mostly start-up, and a few GCs decide their share of the time. */
#define MIN_GCS_FOR_SHARE 10
#define MIN_GCS_FOR_GROWTH 5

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

/* It borrows any text from the result. */
struct finding {
    const char *sentence; /* in which {name} stands for that figure */
    struct figure figures[MAX_FIGURES];
    const char *advice; /* if it depends on the case; else findings_of takes its kind's */
    uint64_t cost;      /* in bytes or in pause time, if its kind is ranked by that */
    const struct finding_kind *kind;
};

/* The order of findings. Within a rank the costliest comes first. */
enum rank {
    RANK_KILLED,
    RANK_AT_HEAP_LIMIT,
    RANK_NEAR_LIMIT,
    RANK_NOT_IN_TOTALS,
    RANK_BY_BYTES,
    RANK_RISK,
    RANK_BY_TIME,
    RANK_SYMPTOM,
};

struct finding_kind {
    const char *name; /* stable, for programs */
    enum rank rank;
    bool is_of_memory; /* so `gctrace memory` shows it */
    const char *title;
    const char *advice;
    struct {
        const char *name;
        const char *value;
    } settings[MAX_SETTINGS]; /* the environment variables that the advice names, which a test must try */
    const char *condition;    /* for the manual: when it is reported */
    /* Sets the sentence and the figures, and returns whether the process has it. */
    bool (*find)(const struct process_result *process, struct finding *finding);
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
size_t findings_of(const struct process_result *process, struct finding findings[FINDING_KINDS]);

/* Likewise, but only those about memory. */
size_t memory_findings_of(const struct process_result *process, struct finding findings[FINDING_KINDS]);

#define JEMALLOC_LIBRARY "libjemalloc.so.2"
#define JEMALLOC_OPTIONS "background_thread:true,dirty_decay_ms:1000"

/* What to do about a part of the memory, or a charge of the container's, that is too large. */
const char *advice_on(uint32_t grower);

/* The last sample's resident bytes of a part. */
static inline uint64_t part_bytes(const struct process_result *process, enum part part)
{
    return process->memory.account.parts[part].resident_bytes;
}

/* Whether that is worth a finding: it is 50 MB, and a quarter of what is resident. */
#define MUCH_CONDITION " 50 MB and a quarter of the resident memory"
bool is_much_memory(const struct process_result *process, uint64_t bytes);

/* For the kinds that are about one share of the pause time. */
#define DELAY_CONDITION " took a fifth of the pause time, and 10 ms or more"
bool find_delay(const struct process_result *process, struct finding *finding, enum share share);

/* For the kinds that are about the search of one kind of root. The time that it takes to mark what those keep
 * alive is not theirs, since that would be reached in some other way. */
#define SEARCH_CONDITION \
    " took a quarter of the pause time, 50 ms and 1% of all time, apart from marking what survived"
bool find_search(const struct process_result *process, struct finding *finding, enum work_phase phase,
                 enum mark_root root);
