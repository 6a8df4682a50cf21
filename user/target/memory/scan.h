/* Takes one sample of a process's memory, from outside and without stopping it. It blocks for a few
 * milliseconds, more for a large process, and for as long as the process holds the lock on its mappings. */
#pragma once

#include <stdatomic.h>

#include "clr/memory_sample.h"
#include "target/memory/gc_regions.h"
#include "target/memory_cgroup.h"

struct scan {
    /* Set by the caller. The rest is zeroed. */
    struct proc proc;
    struct gc_addresses gc_addresses; /* as the last scan of the process left it */
    atomic_bool cancelled;

    struct memory_sample sample; /* but for its time and the GC's figures */
    struct memory_cgroup cgroup;
    const char *allocator;
    struct large_mapping largest[AREA_COUNT]
                                [LARGEST_OF_AN_AREA]; /* the largest first; a count of 0 ends them */
};

/* Returns 0 or -errno, which is -ESRCH for a process that has gone meanwhile. */
int scan_run(struct scan *scan);

/* Only after that. It leaves `proc` open. */
void scan_free(struct scan *scan);
