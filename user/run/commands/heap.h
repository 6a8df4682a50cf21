/* gctrace heap: what is on the heap and what keeps it alive, live or from a file. */
#pragma once

#include "run/live.h"

struct heap_options {
    struct live live;
    const char *path;     /* of a snapshot to read */
    const char *old_path; /* of one to compare it with */
    const char *why;
    size_t top;
    bool json;
    bool unguarded;
};

int heap_main(struct heap_options *options);
