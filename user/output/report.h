/* The GC report. It gathers each process's collections, and writes about the process when that has ended: as
 * text, as a page, or both. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "analysis/gc/gc_log.h"
#include "analysis/stacks/allocations.h"

struct report {
    FILE *text; /* either may be NULL */
    FILE *page;
    uint64_t min_pause_ns; /* for the tables of GCs */
    struct map processes;
    size_t written;
    bool gc_log_failed;
};

/* What is known of a process at its end. */
struct reported_process {
    const struct process *process;
    struct gc_log collections;
    struct allocations allocations;
};

struct observer report_observer(struct report *report);
void report_free(struct report *report);

/* The two forms. Both return 0 or -errno. */
int report_write_text(FILE *out, struct reported_process *reported);
int page_write_process(FILE *out, struct reported_process *reported);

void page_begin(FILE *out);
void page_end(FILE *out);
