/* A row of figures for each process that is being traced, as `gctrace top` shows them. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/recent.h"
#include "view/section_sink.h"

#define OVERVIEW_GCS 20

enum overview_column {
    OVERVIEW_PID,
    OVERVIEW_NAME,
    OVERVIEW_CONTAINER,
    OVERVIEW_RESIDENT,
    OVERVIEW_GC_HEAP,
    OVERVIEW_MALLOC,
    OVERVIEW_OTHER,
    OVERVIEW_LIMIT,
    OVERVIEW_USED,
    OVERVIEW_ALLOCATION,
    OVERVIEW_PAUSED,
    OVERVIEW_WORST,
    OVERVIEW_CAUSE,
    OVERVIEW_FINDING,
    OVERVIEW_COLUMNS,
};

struct overview_heading {
    const char *title;
    int width;
    enum unit unit;
    char key; /* that sorts by it, or 0 */
};

extern const struct overview_heading overview_headings[OVERVIEW_COLUMNS];

/* By its title in any usual spelling, or OVERVIEW_COLUMNS. It changes the text. */
enum overview_column overview_column_named(char *text);

struct overview_row {
    const struct process_result *process;
    struct recent recent;
    uint64_t pause_began_ns; /* of an open pause, on the monotonic clock */
    struct overview_gc {
        uint64_t time_ns;
        uint64_t pause_ns;
        uint32_t number;
        uint32_t generation;
        uint32_t reason;
        enum cause cause;
        enum work_phase phase;
    } gcs[OVERVIEW_GCS]; /* a ring, by the count of its GCs */
    /* From overview_refresh on. The texts can be the target's. */
    struct label cells[OVERVIEW_COLUMNS];
    double numbers[OVERVIEW_COLUMNS]; /* to sort by; negative if unknown */
};

/* A zeroed one is ready, once it has its column. */
struct overview {
    enum overview_column sorted_by; /* words and ids ascend, and figures descend */
    bool is_reversed;
    struct map by_pid;
    GROWING(struct overview_row *, rows); /* in that order, from overview_refresh until a process ends */
};

struct observer overview_observer(struct overview *overview);

/* Returns 0 or -ENOMEM. */
int overview_refresh(struct overview *overview);

void overview_write_table(const struct overview *overview, const struct section_sink *sink);
void overview_write_gcs(const struct overview_row *row, const struct section_sink *sink);

void overview_free(struct overview *overview);
