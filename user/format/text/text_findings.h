/* A process's findings as text, or what was checked if it has none. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

void findings_write_text(FILE *out, const struct process_result *process, bool only_memory);
void findings_write_while_watching(FILE *out, const struct process_result *process);

/* Only their titles, for the top of a long text that ends with them. */
void findings_write_titles(FILE *out, const struct process_result *process);
