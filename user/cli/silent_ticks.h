/* Notices that another tool has turned on random sampling, which silences AllocationTick and reaches only
 * those who ask for it too, and then asks for it. The only sign is allocation without a tick. */
#pragma once

#include "api/trace.h"

struct silent_ticks {
    struct gctrace *trace;
    struct map processes; /* by pid */
};

bool has_random_sampling(const struct process *process);

struct observer silent_ticks_observer(struct silent_ticks *ticks);
void silent_ticks_free(struct silent_ticks *ticks);
