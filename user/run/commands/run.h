/* gctrace run: a line for each GC, live. */
#pragma once

#include "run/live.h"
#include "view/lines.h"

struct run_options {
    struct live live;
    struct lines lines;
    bool has_providers;
};

/* Returns the exit status, as each function of this folder does that is named for its command. */
int run_main(struct run_options *options);
