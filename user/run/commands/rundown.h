/* gctrace rundown: the methods that have code in a process. */
#pragma once

#include "run/live.h"

struct rundown_options {
    struct live live;
    bool json;
    bool perf_map;
};

int rundown_main(struct rundown_options *options);
