/* Profiles as a page with a flame graph for each process, which web/flame.js draws. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

void flame_page_begin(FILE *out, const char *title);
void flame_page_add(FILE *out, const struct process_result *process, const struct profile *profile);
void flame_page_end(FILE *out);
