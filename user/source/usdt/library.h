/* Where the probe library is, and the environment that makes a runtime load it at start-up. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "base/error.h"

/* Looks beside the program, as in the build folder, then in ../lib/gctrace, as after `make install`. */
int library_locate(char path[PATH_MAX], struct error *error);
/* For another program's use: looks by libgctrace.so first, and under /usr/local and /usr last. */
int library_locate_for_api(char path[PATH_MAX], struct error *error);

/* The value of CORECLR_NOTIFICATION_PROFILERS that loads it after `others`. The caller frees it. */
char *library_profiler_list(const char *path, const char *others);

/* Changes this process's environment so that its children load the library and wait for the trace. */
int library_set_environment(const char *path, uint64_t token, struct error *error);
