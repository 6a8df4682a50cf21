/* Puts the probe library into a running process. */
#pragma once

#include "target/child_job.h"

/* A process that has the library already is left as it is. */
int load_start(struct child_job *job, pid_t pid, const char *library, struct error *error);

/* Gives the job's result once its descriptor is readable or its deadline has passed. */
int load_finish(struct child_job *job, struct error *error);

/* Starts a job and waits for it. */
int load_now(pid_t pid, const char *library, struct error *error);
