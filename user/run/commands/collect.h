/* gctrace collect: forces a full GC, and prints its line. */
#pragma once

#include "run/live.h"

struct collect_options {
    struct live live;
    bool json;
};

int collect_main(struct collect_options *options);
