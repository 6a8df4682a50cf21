/* The report on a process, as text. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

/* Returns 0 or -errno. */
int report_write_text(FILE *out, const struct process_result *process);

/* Only what it has on memory. */
int memory_write_text(FILE *out, const struct process_result *process);
