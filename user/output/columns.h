/* The columns of the per-GC table, for the text report and the page alike. */
#pragma once

#include "analysis/process.h"

enum column_id {
    COLUMN_NUMBER,
    COLUMN_START,
    COLUMN_GENERATION,
    COLUMN_KIND,
    COLUMN_REASON,
    COLUMN_PAUSE,
    COLUMN_SUSPEND,
    COLUMN_ALLOCATED,
    COLUMN_RATE,
    COLUMN_PEAK,
    COLUMN_AFTER,
    COLUMN_PROMOTED,
    COLUMN_COMMITTED,
    COLUMN_HEAPS,
    COLUMN_CONDEMNED,
    /* Three for each generation: size, survival and fragmentation. */
    COLUMN_GENERATIONS,
    COLUMN_PINNED = COLUMN_GENERATIONS + 3 * GENERATION_COUNT,
    COLUMN_FINALIZABLE,
    COLUMN_HANDLES,
    COLUMN_SYNC_BLOCKS,
    /* Only where the trace has the kernel's evidence: the cause, and one for each share. */
    COLUMN_CAUSE,
    COLUMN_SHARES,
    COLUMN_COUNT = COLUMN_SHARES + SHARE_COUNT,
};

struct column {
    const char *title;
    const char *unit;
    int width;
    int decimals;
    const char *(*word)(uint32_t value); /* for a column of words, whose values are their indexes */
    uint32_t word_count;
};

extern const struct column columns[COLUMN_COUNT];

static inline enum column_id columns_end(const struct process *process)
{
    return process_wants_evidence(process) ? COLUMN_COUNT : COLUMN_CAUSE;
}

#define NO_VALUE UINT64_MAX

/* Each value is in units of the column's last decimal. */
void columns_fill(const struct process *process, const struct collection *collection,
                  uint64_t values[COLUMN_COUNT]);

/* Writes a value as a decimal number, backwards from `end`, and returns where it starts. */
char *column_format(const struct column *column, uint64_t value, char *end);
