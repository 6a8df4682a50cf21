/* What can be learnt of a .NET process without loading anything into it. Many surveys can run at once. */
#pragma once

#include "target/child_job.h"
#include "target/proc.h"

struct survey {
    struct child_job job;
    struct proc proc;
    char version[32]; /* of its runtime, or empty */
    int result;       /* 0 if the process can be traced */
    struct error error;
};

/* The caller opens and closes `proc`. */
void survey_start(struct survey *survey);
/* Waits for the outcome, until a deadline that counts from the start. */
void survey_finish(struct survey *survey);
