/* The cgroups that can limit a process: its own, and each above it. */
#pragma once

#include "target/proc.h"

struct cgroup_level {
    int dir;
    unsigned height;  /* above the process's own */
    const char *path; /* of the process's own */
    bool is_version_2;
    bool is_top; /* of the mount through which it is seen */
};

/* Visits them from the process's own upwards, in the hierarchy that has the controller. If `visit` returns
 * false, it starts again through another mount, which may show more. Returns whether it got to a top. */
bool cgroup_levels_visit(const struct proc *proc, const char *controller,
                         bool (*visit)(void *context, const struct cgroup_level *level), void *context);
