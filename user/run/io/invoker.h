/* The user who ran `sudo gctrace`. Launched commands run as that user, and output files are opened as that
 * user, so that root's rights serve only for tracing. Without sudo these change nothing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

uid_t invoker_uid(void);

/* Gives up root for good, and restores the variables that name the user. For a child before exec. */
int invoker_become(struct error *error);

/* Calls a file operation with the user's rights, and returns its result with errno kept. */
int invoker_call(int (*operation)(void *context), void *context);
/* open(), with the user's rights and ownership. Returns a descriptor, or -1 with errno set. */
int invoker_open(const char *path, int flags);
/* If not, errno says why. A disk that is full now may have room later. */
bool invoker_may_write_in(const char *folder);
/* With those above it. A failure shows when the folder is opened. */
void invoker_make_folder(const char *path);
