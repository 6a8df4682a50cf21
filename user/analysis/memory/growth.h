/* How a process's memory has changed: each part's growth, when the limit will be met, and what filled it. */
#pragma once

#include "analysis/memory/memory_log.h"
#include "base/value.h"

/* From the first sample to the last. What has been swapped out has not shrunk. */
struct memory_growth {
    uint64_t span_ns; /* 0 with fewer than two samples */
    uint64_t first_bytes[GROWER_COUNT];
    uint64_t middle_bytes[GROWER_COUNT];
    uint64_t last_bytes[GROWER_COUNT];
    int64_t held_bytes;
    /* Unknown unless it grew in both halves of the span. Without a limit, until the machine is full. */
    struct value until_limit_ns;
};

struct memory_growth memory_growth_of(const struct memory_log *log);

static inline int64_t grown_bytes(const struct memory_growth *growth, uint32_t grower)
{
    return (int64_t)(growth->last_bytes[grower] - growth->first_bytes[grower]);
}

/* Whether an eighth of its growth came in the second half of the span. */
static inline bool goes_on_growing(const struct memory_growth *growth, uint32_t grower)
{
    return (int64_t)(growth->last_bytes[grower] - growth->middle_bytes[grower]) >=
           grown_bytes(growth, grower) / 8;
}

/* Of what the kernel cannot take back. */
uint32_t fastest_grower(const struct memory_log *log, const struct memory_growth *growth);

/* Whether the samples have a figure for it. */
bool grower_is_known(const struct memory_log *log, uint32_t grower);

struct culprit culprit_of_kill(const struct memory_log *log, const struct clr_OutOfMemoryKill *kill);
struct culprit culprit_of_exception(const struct memory_log *log, const struct gc_figures *gc,
                                    uint64_t time_ns);
