/* Variables that release what they hold when they go out of scope, so that a function has one clean-up path.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SCOPED_FD __attribute__((cleanup(close_fd)))
#define SCOPED_MEMORY __attribute__((cleanup(free_scoped)))
#define SCOPED_FILE __attribute__((cleanup(close_scoped_file)))
#define SCOPED_DIR __attribute__((cleanup(close_scoped_dir)))

/* Closes a descriptor if it is open, and keeps errno. */
static inline void close_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

/* Moves a descriptor out of its variable. */
static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

static inline void free_scoped(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_scoped_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void close_scoped_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

/* A path for what a descriptor refers to, for the calls that take nothing else. */
struct fd_path {
    char text[32];
};

static inline struct fd_path path_of_fd(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}
