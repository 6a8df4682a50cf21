/* Reads a target's files, which may be on FUSE or NFS, where any call on an open file, even close(), can hang
 * beyond the reach of SIGKILL. So the tracer holds only O_PATH descriptors, called handles here, and a child
 * process opens and reads. A mount that keeps it waiting for a second is left alone until it answers: calls
 * for its files fail at once with -ETIMEDOUT. The child serves every trace of the program. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Like pread and fstat's size, for a regular file, but they return -errno. A descriptor that is open for
 * reading is the caller's own file, and is used directly. */
ssize_t file_reader_read(int handle, void *bytes, size_t size, uint64_t offset);
int64_t file_reader_size(int handle);

/* For a library that wants a descriptor: a copy of the file in memory, or -errno. */
int file_reader_copy(int handle, uint64_t max_bytes);
/* Likewise by a path, which cannot lead out of the folder `root`. Looking it up can hang too, and if it does,
 * that is put down to the mount of the handle `neighbour`. */
int file_reader_copy_path(int root, const char *path, int neighbour, uint64_t max_bytes);

/* For the kernel, which wants the file itself: opens it if it has just answered. Close it at once. */
int file_reader_open(int handle);

/* Reads a file of /proc/PID that shows the process's memory, which can be mapped from any file. */
ssize_t file_reader_read_memory(int handle, pid_t pid, void *bytes, size_t size, uint64_t offset);

/* For a child process that has a deadline of its own, and has closed what it inherited. */
void file_reader_use_no_child(void);

/* Ends the child, which the next read starts again. */
void file_reader_rest(void);
/* Also ends those that still wait for an answer. */
void file_reader_close(void);
