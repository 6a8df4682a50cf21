/* gctrace report: what a trace file says about the GC. */
#pragma once

#include "view/lines.h"

struct report_options {
    const char *path;
    const char *page_path; /* these two may be NULL */
    const char *timeline_path;
    struct lines lines;
};

int report_main(struct report_options *options);
