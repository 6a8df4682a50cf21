/* The files that commands read traces from and write results to. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "run/io/output_file.h"

/* Opens a trace, or standard input for "-". Returns a descriptor or -errno. */
int open_trace(const char *path, struct error *error);

/* Reads a trace into the analysis, and says what is wrong with it, if anything. Returns the exit status: a
 * file that only stops early is no failure. */
int replay(int fd, const char *path, struct analysis *analysis);

/* For a replay that also writes files: it goes on when nothing reads `stdout` any more. */
void outlive_reader_of_stdout(void);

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
