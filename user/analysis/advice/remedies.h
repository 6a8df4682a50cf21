/* The advice and the settings that several findings share. */
#pragma once

#include "analysis/advice/findings.h"
#include "base/util.h"

#define JEMALLOC_LIBRARY "libjemalloc.so.2"
#define JEMALLOC_OPTIONS "background_thread:true,dirty_decay_ms:1000"

#define EACH_HEAPS_LIMIT "GCHeapHardLimitSOH, GCHeapHardLimitLOH and GCHeapHardLimitPOH"

/* The commands that dig further. */
#define SEE_HEAP "sudo gctrace heap -p PID"
#define SEE_MEMORY "sudo gctrace memory -p PID --duration 1m"
#define SEE_ALLOCATIONS "sudo gctrace alloc -p PID --duration 30s"
#define SEE_SURVIVORS "sudo gctrace alloc --live -p PID --duration 1m"
#define SEE_LONG_PAUSES "sudo gctrace run -p PID --min-pause 10ms"

void advise(struct finding *finding, enum gc_setting setting, uint64_t number);
void advise_variable(struct finding *finding, const char *variable, const char *text);

/* What to do about a part of the memory, or a charge of the container's, that is too large. */
const char *advice_on(uint32_t grower);

/* At least 1. */
uint64_t heaps_of(const struct process_result *process);

/* The least power of two from `least_bytes` on that, as gen0's budget on each heap, would leave the young GCs
 * under a fortieth of the time. */
uint64_t ample_gen0_bytes(const struct process_result *process, uint64_t least_bytes);

/* The share of a container's limit that the GC takes as its own, by default. */
static inline uint64_t hard_limit_within(uint64_t limit_bytes)
{
    return limit_bytes / 4 * 3 / MIB * MIB;
}
