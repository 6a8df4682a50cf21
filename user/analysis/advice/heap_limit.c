/* The GC's heap is at its hard limit, or has been. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

#define NEAR_PERCENT 85
#define THROWN                                                                                              \
    "The runtime threw OutOfMemoryException {count} times, last with {objects} of objects and {committed} " \
    "committed under the GC's limit of {limit}."

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_log *log = &process->memory;
    const struct oom_exceptions *thrown = &log->exceptions;
    const struct gc_figures *gc = thrown->count ? &thrown->gc : &log->sample.gc;
    uint64_t objects_bytes = gc_objects_bytes(gc, GEN0, GEN_PINNED);
    uint64_t raised_bytes =
        min_u64(2 * gc->limit_bytes / MIB * MIB,
                hard_limit_within(log->sample.container.limit_bytes ?: log->sample.machine_bytes));

    *finding = (struct finding){
        .sentence = !thrown->count ? "The last GC left {objects} of objects under its hard limit of {limit}."
                    : thrown->culprit.grower == NO_GROWER ? THROWN
                                                          : THROWN " {part} had grown by {grown} in {span}.",
        .figures = {FIGURE("count", COUNT, thrown->count), FIGURE("objects", BYTES, objects_bytes),
                    FIGURE("committed", BYTES, gc->committed_bytes), FIGURE("limit", BYTES, gc->limit_bytes),
                    TEXT_FIGURE("part", grower_name(thrown->culprit.grower)),
                    FIGURE("grown", BYTES, thrown->culprit.grown_bytes),
                    FIGURE("span", NS, thrown->culprit.span_ns)}};
    if (settings_limit_each_heap(&process->settings)) {
        finding->remedy =
            (struct remedy){.advice = "Each heap has its own limit, by " EACH_HEAPS_LIMIT
                                      ". If the objects are needed, raise that of the heap which is full. If "
                                      "they keep growing, that only puts it off.",
                            .price = "The heap can take that much."};
    } else if (raised_bytes >= gc->limit_bytes / 2 * 3) {
        finding->remedy = (struct remedy){
            .advice =
                "If the objects are needed, raise the limit. If they keep growing, that only puts it off.",
            .price = "The heap can take that much."};
        advise(finding, SETTING_HardLimit, raised_bytes);
    } else if (setting_is_given(process->settings.of[SETTING_HardLimit])) {
        finding->remedy = (struct remedy){
            .advice = "If the objects are needed, raise GCHeapHardLimit, and the container's or the "
                      "machine's memory with it. If they keep growing, that only puts it off.",
            .price = "It can take more of the machine's memory."};
    }
    return thrown->count ||
           (memory_sample_gc_limit(&log->sample) && objects_bytes >= gc->limit_bytes / 100 * NEAR_PERCENT);
}

const struct finding_kind finding_heap_limit = {
    .name = "heap-limit",
    .rank = RANK_AT_HEAP_LIMIT,
    .is_of_memory = true,
    .title = "The heap is at the GC's hard limit",
    .remedy = {.advice = "If the objects are needed, raise the container's memory limit, three quarters of "
                         "which the GC may have. If they keep growing, that only puts it off.",
               .price = "It can take more of the machine's memory.",
               .command = SEE_HEAP},
    .samples = SET_SURVIVORS,
    .condition = "the GC had no room for an object, or its objects are 85% of its hard limit",
    .find = find,
    .concerns = is_full_gc,
};
