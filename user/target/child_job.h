/* Work that waits on a target, its file systems or its namespaces. It is done in a child process, which has a
 * deadline and cleans up even if gctrace is killed meanwhile. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct child_job {
    pid_t target;
    pid_t child; /* if it is not 0 when the job is over, the caller is to call child_job_reap */
    int fd;      /* readable when the job has ended */
    uint64_t started_ns;
    uint64_t deadline_ns;
};

/* The child runs `work` on its copy of `data`, and sends that back. It is of PIPE_BUF bytes at most. */
int child_job_start(struct child_job *job, pid_t target, uint64_t limit_ns, void (*work)(void *data),
                    void *data, size_t size, struct error *error);

/* Returns when the job has ended or its deadline has passed. */
void child_job_await(const struct child_job *job);

/* For after that. Returns whether the data came. */
bool child_job_finish(struct child_job *job, void *data, size_t size);

/* Lets the job run to its end unwatched. */
void child_job_abandon(struct child_job *job);

/* Whether the child has gone. One that is overdue is killed. */
bool child_job_reap(const struct child_job *job);

/* For any child that waits on a target: blocks all signals, and keeps only that descriptor, as its input. */
void child_isolate(int parent);
