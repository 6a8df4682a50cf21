/* The report as a page. Each process is one JSON object, which web/report.js describes and draws. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"

enum page_scope {
    PAGE_OF_ALL,
    PAGE_OF_MEMORY,
};

void report_page_begin(FILE *out, enum page_scope scope);
/* Returns 0 or -errno. */
int report_page_add(FILE *out, const struct process_result *process, enum page_scope scope);
void report_page_end(FILE *out);
