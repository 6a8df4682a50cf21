/* The processes that a command is for. */
#pragma once

#include <sys/types.h>

#include "target/selection.h"

struct targets {
    /* Set by the command, before the arguments are parsed. */
    bool only_present;  /* turn the selection into the pids that it takes now */
    bool may_be_absent; /* wait for a container or cgroup that is not there */

    pid_t *pids;
    size_t pid_count;
    size_t pid_capacity;
    struct selection selection;
    char **command; /* NULL unless there is one to launch */
};

/* False without memory. A process that is there already is not added again. */
bool targets_add(struct targets *targets, pid_t pid);

/* Checks the selection against what is there. Returns the exit status, and says what is wrong. */
int targets_resolve(struct targets *targets);

void targets_free(struct targets *targets);
