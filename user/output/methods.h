/* The methods of each process that have code when its events end: as a table, as JSON, or as a perf map. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "symbols/identities.h"

struct methods {
    FILE *out;
    bool json;
    /* If set, it gives the file for a process's perf map, which is then all that is written; or NULL after a
     * failure. The file stays the caller's. */
    FILE *(*open_perf_map)(void *context, const struct process *process);
    void *context;
    struct map processes; /* pid -> struct identities */
    bool was_too_many;    /* of the process that ended last, some were left out */
};

struct observer methods_observer(struct methods *methods);
void methods_free(struct methods *methods);
