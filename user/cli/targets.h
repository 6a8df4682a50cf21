/* The TARGET argument that several commands take. */
#pragma once

#include <argp.h>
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

void targets_free(struct targets *targets);
