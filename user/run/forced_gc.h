/* What `collect` and `heap` share: a live trace that has each of its targets collect once, and then ends. */
#pragma once

#include "run/live.h"

/* Like live_run, with `wants` of WANT_HEAP_WALK or none. It fails if a process did not collect. */
int forced_gc_run(struct live *live, uint32_t wants);
