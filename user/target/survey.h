/* What can be told of a .NET process without loading anything into it. */
#pragma once

#include "target/proc.h"

/* Stores the runtime's version, or an empty string. Returns 0 if the process can be traced, and otherwise
 * fails with the reason. It waits a second at most for the process. */
int survey_runtime(const struct proc *proc, char version[32], struct error *error);
