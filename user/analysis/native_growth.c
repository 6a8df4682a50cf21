#include "analysis/native_growth.h"

#include "analysis/memory/growth.h"
#include "base/util.h"

struct native_growth native_growth_of(const struct process_result *process)
{
    const struct native_totals *totals = &process->allocations.native;
    struct memory_growth growth = memory_growth_of(&process->memory);
    int64_t grown = grown_bytes(&growth, PART_MALLOC_USED) + grown_bytes(&growth, PART_ANONYMOUS);
    uint64_t bytes = grown > 0 ? (uint64_t)grown : 0;

    return (struct native_growth){
        growth.span_ns != 0, bytes,
        min_u64(bytes, saturating_sub(totals->last_live_bytes, totals->first_live_bytes))};
}
