/* gctrace top: every process's figures, on a screen or as one table. */
#pragma once

#include "run/live.h"
#include "view/overview.h"

struct top_options {
    struct live live;
    enum overview_column sorted_by;
};

int top_main(struct top_options *options);
