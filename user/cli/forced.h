/* What `collect` and `heap` share: a live trace that has each of its targets collect once, and then ends. */
#pragma once

#include "cli/live.h"

/* Ends the program unless the targets are running processes, and one at most if `only_one`. */
void forced_check_call(const struct argp_state *state, const struct live *live, bool only_one);

/* Like live_run, with `wants` of WANT_HEAP_WALK or none. It fails if a process did not collect. */
int forced_run(struct live *live, uint32_t wants);
