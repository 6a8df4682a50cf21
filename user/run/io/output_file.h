/* Every file that a command writes. One that has content stays as it is until its replacement is good: that
 * is written beside it, as NAME.PID.part, and then takes its name, mode and owner. A new or empty file, a
 * pipe and a device are written directly. Symbolic links are followed. No two outputs may be the same file.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

struct output_file {
    char path[PATH_MAX]; /* as the user knows it */
    int fd;
    FILE *stream; /* on `fd`, unless it is a capture */
    bool is_stdout;
    bool existed; /* as a regular file, other than a standard stream */

    struct stat old;
    int old_fd; /* of the file that waits to be replaced, or -1 */
    int folder; /* that holds `name`, or -1 */
    char name[NAME_MAX + 1];
    char draft[NAME_MAX + 1]; /* the name to remove if nothing comes of it, or empty */
    bool for_invoker;
    bool committed;
    struct output_file *next;
};

enum output_kind {
    OUTPUT_RESULT,      /* which does not replace a trace */
    OUTPUT_CAPTURE,     /* which does not block; for a pipe without a reader, the failure is -ENXIO */
    OUTPUT_NEW_CAPTURE, /* which fails with -EEXIST if the name is taken */
};

enum output_state {
    OUTPUT_USELESS,
    OUTPUT_PARTIAL, /* worth keeping, but not at the cost of an old file */
    OUTPUT_GOOD,
};

/* With the rights of the user who ran sudo. "-" is standard output. If the program exits or is interrupted
 * before output_file_close, the file counts as useless, unless it is a capture that has begun. */
int output_file_open(struct output_file **opened, const char *path, enum output_kind kind,
                     struct error *error);

/* A file of gctrace's own user in someone else's folder, so no link there is followed. */
int output_file_open_in(struct output_file **opened, int folder, const char *path, struct error *error);

/* Replaces the old file now; writing can go on. Returns 0 or -errno. */
int output_file_commit(struct output_file *file);

/* Says what has become of the file if that is not what was asked for, and returns the exit status, which
 * tells only of writing. NULL is allowed. */
int output_file_close(struct output_file *file, enum output_state state);
