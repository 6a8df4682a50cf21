/* How much more memory a process can take before the kernel kills something. */
#pragma once

#include "target/proc.h"

struct headroom {
    /* The least over the machine and each memory cgroup above the process that can be read, with cached files
     * counted as free. */
    uint64_t bytes;
    /* False if one cannot, as when a cgroup namespace hides it. There may then be any less room. */
    bool known;
    uint64_t limit_bytes; /* the least of the cgroups that can be read; 0 if they have none */
};

struct headroom headroom_of(const struct proc *proc);

/* What it holds that is no file's. */
uint64_t anonymous_bytes(const struct proc *proc);
