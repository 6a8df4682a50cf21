/* How much of a process's growth in native memory its samples of native allocations explain. */
#pragma once

#include "analysis/result.h"

struct native_growth {
    bool is_known;            /* it takes two accounts of memory */
    uint64_t grown_bytes;     /* malloc's used bytes and other anonymous memory together; 0 if they shrank */
    uint64_t explained_bytes; /* by what came alive between those accounts, up to that growth */
};

struct native_growth native_growth_of(const struct process_result *process);
