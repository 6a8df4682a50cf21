/* The files that commands read traces from and write results to. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"
#include "base/error.h"

/* Opens a trace, or standard input for "-". Returns a descriptor or -errno. */
int open_trace(const char *path, struct error *error);

/* Reads a trace into the analysis, and says what is wrong with it, if anything. Returns the exit status: a
 * file that only stops early is no failure. */
int replay(int fd, const char *path, struct analysis *analysis);

/* Opens a result file, or gives standard output for "-". It will not replace a trace, and any other old
 * content stays until empty_result. NULL after a failure. */
FILE *open_result(const char *path, struct error *error);

/* The same as a descriptor, or -errno. */
int open_result_fd(const char *path, struct error *error);

/* NULL is allowed. */
void empty_result(FILE *file);

/* Closes it, and returns the exit status. */
int close_result(FILE *file, const char *path);
