/* A scan of a process's memory on a thread of its own, so that neither a large process nor a stuck one holds
 * up the trace. */
#pragma once

#include <pthread.h>

#include "target/memory/scan.h"

struct scan_job {
    struct scan scan; /* these three are for when it is done */
    int result;
    uint64_t cpu_ns;

    pthread_t thread;
    atomic_bool done;
    atomic_int users;
};

/* Returns 0 or -errno. */
int scan_job_start(struct scan_job **started, const struct proc *proc, struct gc_addresses gc_addresses);

static inline bool scan_job_is_done(const struct scan_job *job)
{
    return atomic_load(&job->done);
}

/* Stops one that is not done. A thread that is stuck is left to clean up by itself. NULL is allowed. */
void scan_job_free(struct scan_job *job);
