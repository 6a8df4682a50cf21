/* Findings as text. */
#pragma once

#include <stdio.h>

#include "analysis/advice/findings.h"

void findings_write_text(FILE *out, const struct finding *findings, size_t count);

/* All of a process's; or if it has none, what that rests on. */
void findings_write_all_text(FILE *out, const struct process_result *process);
