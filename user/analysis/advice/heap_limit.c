/* The GC's heap is at its hard limit, or has been. */
#include "analysis/advice/findings.h"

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

    *finding = (struct finding){
        .sentence = !thrown->count ? "The last GC left {objects} of objects under its hard limit of {limit}."
                    : thrown->culprit.grower == NO_GROWER ? THROWN
                                                          : THROWN " {part} had grown by {grown} in {span}.",
        .figures = {FIGURE("count", COUNT, thrown->count), FIGURE("objects", BYTES, objects_bytes),
                    FIGURE("committed", BYTES, gc->committed_bytes), FIGURE("limit", BYTES, gc->limit_bytes),
                    TEXT_FIGURE("part", grower_name(thrown->culprit.grower)),
                    FIGURE("grown", BYTES, thrown->culprit.grown_bytes),
                    FIGURE("span", NS, thrown->culprit.span_ns)}};
    return thrown->count ||
           (memory_sample_gc_limit(&log->sample) && objects_bytes >= gc->limit_bytes / 100 * NEAR_PERCENT);
}

const struct finding_kind finding_heap_limit = {
    .name = "heap-limit",
    .rank = RANK_AT_HEAP_LIMIT,
    .is_of_memory = true,
    .title = "The heap is at the GC's hard limit",
    .advice = "`sudo gctrace heap -p PID` shows what holds the objects. If they are needed, raise "
              "DOTNET_GCHeapHardLimit, which by default is 75% of the container's limit.",
    .condition = "the GC had no room for an object, or its objects are 85% of its hard limit",
    .find = find,
};
