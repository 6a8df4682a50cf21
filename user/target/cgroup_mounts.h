/* Finds the folder of a process's cgroup. In a container, gctrace's own mount of the hierarchy may not have
 * it, and /proc/PID/cgroup gives a path from the root of the reader's cgroup namespace, such as "/../other".
 */
#pragma once

#include "target/proc.h"

/* Opens it in one of the mounts of `viewer`, and stores how many folders of that mount lie above it.
 * `controllers` and `path` are as cgroup_each gives them. Returns a descriptor or -1. */
int cgroup_mounts_open(const struct proc *viewer, const struct proc *member, const char *controllers,
                       const char *path, unsigned *depth);
