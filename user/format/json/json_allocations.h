/* A process's allocation profile as JSON Lines. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

void allocations_write_json(FILE *out, const struct process_result *process);
