/* The methods that have code in a process, as a table or as a map for perf. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"
#include "symbols/identities.h"

void methods_write_text(FILE *out, const struct process_result *process, const struct identities *identities);
void methods_write_perf_map(FILE *out, const struct identities *identities);
