/* gctrace load: puts the probe library in processes and leaves, so that bpftrace can attach to its probes. */
#pragma once

#include "run/targets.h"

/* Given a command, it becomes that. */
int load_main(struct targets *targets);
