/* Makes a stack read like the program's source: async methods, lambdas and local functions get the names that
 * their author would give them, and the machinery of tasks is left out. */
#pragma once

#include <stdbool.h>

#define RESUMED_FRAME "[resumed after await]"

enum frame_role {
    ROLE_PLAIN,
    ROLE_STATE_MACHINE, /* the body of an async method or an iterator */
    ROLE_MACHINERY,
    ROLE_RESUMER, /* machinery that runs a continuation, for a caller that has nothing to do with it */
};

/* Of a method's name as the runtime gives it. */
enum frame_role frame_role_of(const char *name);

/* For the caller to free, or NULL without memory. */
char *frame_source_name(const char *name);
