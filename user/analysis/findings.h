/* The few things about a process's GCs that call for action, each with its evidence. */
#pragma once

#include "analysis/process.h"

#define MAX_FINDINGS 11

struct finding {
    const char *name; /* stable, for programs */
    const char *title;
    char evidence[512];
    const char *advice;
};

/* Returns how many it stored. */
size_t findings_of(const struct process *process, struct finding findings[MAX_FINDINGS]);
