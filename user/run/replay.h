/* Reads a trace from a file, for a command. */
#pragma once

#include "analysis/analysis.h"
#include "base/error.h"

/* Opens a trace, or standard input for "-". Returns a descriptor or -errno. */
int open_trace(const char *path, struct error *error);

/* Reads a trace into the analysis, and says what is wrong with it, if anything. Returns the exit status: a
 * file that only stops early is no failure. */
int replay(int fd, const char *path, struct analysis *analysis);

/* For a replay that also writes files: it goes on when nothing reads `stdout` any more. */
void outlive_reader_of_stdout(void);
