/* What a process runs under: its runtime, the GC's settings, and the machine's and the container's limits. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"
#include "base/units.h"

enum {
    CIRCUMSTANCE_RUNTIME = GC_SETTING_COUNT,
    CIRCUMSTANCE_GC_MODE,
    CIRCUMSTANCE_LATENCY_MODE,
    CIRCUMSTANCE_CPUS,
    CIRCUMSTANCE_CPU_LIMIT,
    CIRCUMSTANCE_MEMORY_LIMIT,
    CIRCUMSTANCE_COUNT,
};

struct circumstance {
    const char *name;
    const char *title;
    struct shown value;  /* empty if it is not known */
    struct shown source; /* where it was set */
};

/* The index is one of those above, or an enum gc_setting. */
struct circumstance circumstance_of(const struct process_result *process, unsigned index);

/* The lines of a summary that have the limits, and the settings that were given or are worth knowing. */
void circumstances_write_summary(FILE *out, const struct process_result *process);
