/* The memory cgroups above a process, under either version of the kernel's interface: which of them leaves it
 * the least room, and what that one is charged for. */
#pragma once

#include "clr/memory_sample.h"
#include "target/proc.h"

struct memory_cgroup {
    int dir; /* -1 if none can be read */
    bool is_version_2;
    uint64_t limit_bytes;       /* 0 if no cgroup has one. It is then the process's own. */
    uint64_t room_bytes;        /* with cached files counted as free */
    uint64_t least_limit_bytes; /* of all that can be read, or 0 */
    bool saw_all;               /* else there may be any less room, as when a cgroup namespace hides one */
    char path[512];
};

/* Close `dir` afterwards. */
void memory_cgroup_find(struct memory_cgroup *cgroup, const struct proc *proc);

/* `proc` is NULL for one that has gone. */
struct container_memory memory_cgroup_read(const struct memory_cgroup *cgroup, const struct proc *proc);

/* The file that has its usage as a number, or -1. */
int memory_cgroup_open_usage(const struct memory_cgroup *cgroup);
