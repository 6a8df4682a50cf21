/* Cgroup paths, under either version of the kernel's interface. A path is as in /proc/PID/cgroup, but has no
 * slash at its end, so that the root's is empty. */
#pragma once

#include "target/proc.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* From a path as someone types it, a line of /proc/PID/cgroup, or a folder under CGROUP_ROOT. It uses up the
 * text. The caller frees the result, which is NULL without memory. */
char *cgroup_path_from(char *text);
/* In any hierarchy, like the next. */
bool cgroup_exists(const char *path);
/* Whether the process is in that cgroup or below it. */
bool cgroup_holds(const char *path, const struct proc *proc);
/* Calls `visit` for the process's place in each hierarchy, until that returns true. Version 2 has no
 * controllers. */
void cgroup_each(const struct proc *proc,
                 bool (*visit)(void *context, const char *controllers, const char *path), void *context);
