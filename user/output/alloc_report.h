/* The allocation profile. It gathers each process's samples, and writes about the process when that has
 * ended, in each form that has a stream. */
#pragma once

#include "analysis/analysis.h"
#include "output/pprof.h"

struct alloc_report {
    FILE *text;
    FILE *json;
    FILE *folded;
    FILE *page;
    FILE *pprof_file;
    size_t top; /* how many types and stacks the text shows */
    bool live;  /* see struct allocations */

    struct pprof pprof;
    struct map processes; /* pid -> struct allocations */
    bool usable;          /* some process had what the profile needs */
    uint64_t unknown_frames;
};

struct observer alloc_report_observer(struct alloc_report *report);
void alloc_report_free(struct alloc_report *report);

/* These frame what is written of the processes. The second returns 0 or -errno. */
void alloc_report_begin(struct alloc_report *report);
int alloc_report_end(struct alloc_report *report);

void alloc_write_text(FILE *out, const struct process *process, const struct allocations *allocations,
                      size_t top);
