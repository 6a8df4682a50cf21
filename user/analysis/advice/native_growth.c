/* Memory outside the GC's heap grows. */
#include "analysis/advice/remedies.h"
#include "analysis/memory/growth.h"

/* More than the runtime takes as a service warms up. */
#define LEAST_GROWTH_BYTES 30000000

static bool find(const struct process_result *process, struct finding *finding)
{
    struct memory_growth growth = memory_growth_of(&process->memory);
    enum part part = grown_bytes(&growth, PART_ANONYMOUS) > grown_bytes(&growth, PART_MALLOC_USED)
                         ? PART_ANONYMOUS
                         : PART_MALLOC_USED;

    *finding = (struct finding){
        .sentence = "{part} went from {first} to {last} in {span}.",
        .figures = {TEXT_FIGURE("part", grower_name(part)), FIGURE("first", BYTES, growth.first_bytes[part]),
                    FIGURE("last", BYTES, growth.last_bytes[part]), FIGURE("span", NS, growth.span_ns)},
        .cost = (uint64_t)grown_bytes(&growth, part)};
    return grown_bytes(&growth, part) >= LEAST_GROWTH_BYTES && goes_on_growing(&growth, part) &&
           (process->memory.sample.flags & SAMPLE_HAS_GC_HEAP || part == PART_MALLOC_USED);
}

const struct finding_kind finding_native_growth = {
    .name = "native-growth",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "Native memory grows",
    .remedy = {.advice =
                   "Look for a missing free, and for objects that wrap native memory and are not disposed.",
               .command = "sudo gctrace alloc --native --live -p PID --duration 1m"},
    .samples = SET_NATIVE_ALIVE,
    .condition = "`malloc_used` or `anonymous` grew by 30 MB or more, and by an eighth of that in the second "
                 "half of the time",
    .find = find,
};
