/* A process in words: the line that introduces it, and the summary of its trace. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

#define NEWER_RUNTIME_NOTICE                                                                                \
    "this gctrace knows .NET up to %d, so it reads the events of a newer one as far as it knows them, may " \
    "leave frames unnamed, and does not ask its GC; update gctrace"

#define RECORD_A_RUNDOWN                                                                               \
    "`sudo gctrace run -p PID -o FILE` records one, as does dotnet-trace if it is stopped before the " \
    "process is."

void summary_write_header(FILE *out, const struct process_result *process);
/* Pages are passed on, and a command line can hold secrets, so this has only the program's name. */
void summary_write_page_header(FILE *out, const struct process_result *process);
/* The date, the times of day and the zone. */
void summary_write_period(FILE *out, const struct process_result *process);
void summary_write_totals(FILE *out, const struct process_result *process);

/* Pause time by cause and the worst pauses in a few lines, for where no tables show them. */
void summary_write_causes(FILE *out, const struct process_result *process);

/* What was delivered, filtered and lost, and anything else that makes the trace less than whole. */
void summary_write_losses(FILE *out, const struct process_result *process);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
