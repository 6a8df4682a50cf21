/* The few things about a process that call for action. Every other file in this folder is one kind of
 * finding: NAME.c defines `finding_NAME`, and the build lists them by their names. */
#pragma once

#include "analysis/result.h"
#include "base/value.h"

#define MAX_FIGURES 6

struct figure {
    const char *name;
    enum unit unit;
    struct value value;
};

#define FIGURE(name, unit, number)           \
    {                                        \
        name, UNIT_##unit, number_of(number) \
    }

/* It borrows any text from the result. */
struct finding {
    const char *sentence; /* in which {name} stands for that figure */
    struct figure figures[MAX_FIGURES];
    const struct finding_kind *kind;
};

struct finding_kind {
    const char *name; /* stable, for programs */
    int rank;         /* the lowest comes first */
    const char *title;
    const char *advice;
    const char *condition; /* for the manual: when it is reported */
    /* Sets the sentence and the figures, and returns whether the process has it. */
    bool (*find)(const struct process_result *process, struct finding *finding);
};

enum {
#define FINDING(name) FINDING_##name,
#include "findings.def"
#undef FINDING
    FINDING_KINDS
};

/* In order of rank. */
void finding_kinds(const struct finding_kind *kinds[FINDING_KINDS]);

/* Returns how many it stored. */
size_t findings_of(const struct process_result *process, struct finding findings[FINDING_KINDS]);

/* For the kinds that are about one share of the pause time. */
#define DELAY_CONDITION " took a fifth of the pause time, and 10 ms or more"
bool find_delay(const struct process_result *process, struct finding *finding, enum share share);
