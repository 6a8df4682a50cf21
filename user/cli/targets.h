/* The TARGET argument that several commands take. */
#pragma once

#include <argp.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct targets {
    pid_t *pids;
    size_t pid_count;
    size_t pid_capacity;
    char **command; /* NULL unless there is one to launch */
};

/* A child parser, whose input is a struct targets. */
extern const struct argp targets_parser;

/* False without memory. A process that is there already is not added again. */
bool targets_add(struct targets *targets, pid_t pid);
void targets_free(struct targets *targets);
