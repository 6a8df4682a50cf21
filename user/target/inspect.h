/* Whether a process can be traced, and if not, why not and what to do about it. */
#pragma once

#include <errno.h>

#include "target/proc.h"

/* 0 if a CoreCLR runtime is in the process and will accept the library. -EAGAIN, with a message to use if it
 * stays so, if the process is so young that its runtime may be yet to come. */
int inspect_runtime(const struct proc *proc, struct error *error);

/* Fails for a process that is stopped, and so would not answer. */
int inspect_running(const struct proc *proc, struct error *error);

/* Returns -ESRCH, with its message. */
int exited_too_soon(pid_t pid, struct error *error);

/* Whether such a refusal can leave the diagnostics socket open: that of NativeAOT, or of a forbidden
 * profiler. */
static inline bool may_have_socket(int result)
{
    return result == -ENOTSUP || result == -EPERM;
}

bool inspect_is_native_aot(const struct proc *proc);
