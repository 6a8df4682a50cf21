/* What /proc says of a process, for its first event. */
#pragma once

#include "clr/own_events.h"
#include "target/container.h"
#include "target/proc.h"

/* It borrows the container's names. The command, the name and the version are left for the caller. */
struct description describe_process(const struct proc *proc, const struct container *container,
                                    struct runtime_threads threads);
