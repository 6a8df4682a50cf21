/* gctrace memory: where a process's memory is, live or from a file. */
#pragma once

#include "run/live.h"

struct memory_options {
    struct live live;
    const char *path;      /* of a capture to read */
    const char *page_path; /* may be NULL */
    bool json;
};

int memory_main(struct memory_options *options);
