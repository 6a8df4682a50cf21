/* Puts the probe library into a running process. The work waits on the target and enters its namespaces, so
 * it is done in a child process, which has a deadline and cleans up even if gctrace is killed meanwhile. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct load_job {
    pid_t target;
    pid_t child; /* if it is not 0 when the job is over, the caller is to call load_reap */
    int fd;      /* readable when the job has ended */
    uint64_t started_ns;
    uint64_t deadline_ns;
};

/* A process that has the library already is left as it is. */
int load_start(struct load_job *job, pid_t pid, const char *library, struct error *error);

/* Gives the job's result once its descriptor is readable or its deadline has passed. */
int load_finish(struct load_job *job, struct error *error);

/* Lets the job run to its end unwatched. */
void load_abandon(struct load_job *job);

/* Whether the child has gone. One that is overdue is killed. */
bool load_reap(const struct load_job *job);

/* Starts a job and waits for it. */
int load_now(pid_t pid, const char *library, struct error *error);
