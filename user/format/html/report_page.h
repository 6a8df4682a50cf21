/* The report as a page. Each process is one JSON object, which web/report.js describes and draws. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

void report_page_begin(FILE *out);
/* Returns 0 or -errno. */
int report_page_add(FILE *out, const struct process_result *process);
void report_page_end(FILE *out);
