/* The set of files that a command writes its results to. */
#pragma once

#include "run/io/output_file.h"

/* A command's result files, of which each has a path or stays NULL. */
int open_results(struct output_file *files[], const char *const paths[], size_t count, struct error *error);
/* Whether one of them is standard output; or with false, something else. */
bool any_result(struct output_file *const files[], size_t count, bool is_stdout);
/* Returns the exit status. */
int close_results(struct output_file *const files[], size_t count, enum output_state state);

static inline FILE *result_stream(const struct output_file *file)
{
    return file ? file->stream : NULL;
}
