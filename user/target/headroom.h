/* How much more memory a process can take before the kernel kills something. */
#pragma once

#include "target/proc.h"

/* The least over the machine and each memory cgroup above the process, with cached files counted as free. */
uint64_t headroom_bytes(const struct proc *proc);

/* What it holds that is no file's. */
uint64_t anonymous_bytes(const struct proc *proc);
