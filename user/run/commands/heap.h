/* gctrace heap: what is on the heap and what keeps it alive, live or from a file. */
#pragma once

#include "run/live.h"

struct heap_options {
    struct live live;
    const char *path;        /* of a snapshot to read */
    const char *old_path;    /* of one to compare it with */
    const char *gcdump_path; /* to write, like the next */
    const char *page_path;
    uint64_t interval_ns; /* between two snapshots, or 0 for one */
    const char *why;
    size_t top;
    bool json;
    bool unguarded;
    bool only_saves;
};

/* Here -o can name a .gcdump, and --duration is the time between two snapshots. */
void heap_take_live_options(struct heap_options *options);

int heap_main(struct heap_options *options);
