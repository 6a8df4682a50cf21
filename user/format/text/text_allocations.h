/* A process's allocation profile as text. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

/* `top` is how many types and stacks it shows. */
void allocations_write_text(FILE *out, const struct process_result *process, size_t top);
