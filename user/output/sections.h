/* The body of a report, as a run of titled tables of text. What they say is written once, here; the text
 * report and the page only lay them out. */
#pragma once

#include "analysis/allocations.h"
#include "analysis/process.h"

#define MAX_SECTION_COLUMNS 10

/* Cells are text, any of which may come from the target. A cell that starts with a digit is a number. */
struct section_sink {
    void (*begin)(void *context, const char *title, size_t column_count, const char *const *headings);
    void (*row)(void *context, const char *const *cells);
    void (*end)(void *context, const char *note); /* the note may be NULL */
    void *context;
};

void sections_write(const struct process *process, const struct allocations *allocations,
                    const struct section_sink *sink);

/* Only the last two: the most allocated types, and the callers of GC.Collect. */
void sections_write_allocations(const struct allocations *allocations, size_t top,
                                const struct section_sink *sink);
