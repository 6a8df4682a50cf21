/* How much CPU a process may use. Each gives 0 if that is unknown or has no limit. */
#pragma once

#include "target/proc.h"

/* By its affinity. */
uint32_t cpus_allowed(const struct proc *proc);

/* By the tightest quota of its cgroups, in thousandths of a CPU. */
uint32_t cpu_limit_millicores(const struct proc *proc);
