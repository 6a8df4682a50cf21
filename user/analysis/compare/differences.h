/* What differs between two traces, and whether that is more than noise.
 *
 * Two traces show how a measure varies within a run, but not from run to run, which on a shared machine is
 * far more. So a difference must pass two tests. Each trace is cut into slices of time, and the slices of one
 * must lie above those of the other, by a rank test. And the whole must have changed by a least factor. */
#pragma once

#include "analysis/result.h"
#include "base/value.h"

enum measure {
    MEASURE_PAUSE_MEAN,
    MEASURE_PAUSE_P50,
    MEASURE_PAUSE_P99,
    MEASURE_PAUSE_MAX,
    MEASURE_PAUSED_PERCENT,
    MEASURE_ALLOCATION_RATE,
    MEASURE_RESIDENT,
    MEASURE_PARTS, /* one for each part */
    MEASURE_COUNT = MEASURE_PARTS + PART_COUNT,
};

enum verdict {
    VERDICT_NOT_JUDGED, /* there is too little to go by */
    VERDICT_NOISE,
    VERDICT_SMALL, /* the slices differ, but runs can differ as much */
    VERDICT_SIGNIFICANT,
};

/* For each measure, more is worse. */
struct difference {
    double before; /* these two are NAN if they are not known */
    double after;
    enum verdict verdict;
};

struct comparison {
    const struct process_result *before;
    const struct process_result *after;
    struct difference differences[MEASURE_COUNT];
};

/* Both results need their logs of GCs. Returns 0 or -errno. */
int comparison_make(struct comparison *comparison, const struct process_result *before,
                    const struct process_result *after);

const char *measure_name(enum measure measure);
enum unit measure_unit(enum measure measure);
/* Unknown for NAN. */
struct value measure_value(enum measure measure, double number);
