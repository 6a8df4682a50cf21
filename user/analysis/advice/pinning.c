#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MIN_OBJECTS 100
#define MIN_FREE_BYTES 1000000

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct pinning_totals *pinning = &process->totals.pinning;
    uint64_t gcs = max_u64(pinning->objects.count, 1);
    uint64_t young_bytes =
        2 * pinning->young_free_bytes >= pinning->young_bytes ? pinning->young_free_bytes / gcs : 0;
    uint64_t old_bytes = free_bytes_in(process, GEN2);
    bool is_old = old_bytes > max_u64(young_bytes, objects_bytes_in(process, GEN2)) &&
                  is_much_memory(process, old_bytes);

    *finding = (struct finding){
        .sentence = "GCs met {pinned} pinned objects on average, and left {free} free in {size} of {place}.",
        .figures = {FIGURE("pinned", COUNT, statistic_mean(&pinning->objects)),
                    FIGURE("free", BYTES, is_old ? old_bytes : young_bytes),
                    FIGURE("size", BYTES,
                           is_old ? old_bytes + objects_bytes_in(process, GEN2) : pinning->young_bytes / gcs),
                    TEXT_FIGURE("place", is_old ? "gen2" : "the young generations")},
        .cost = is_old ? old_bytes : young_bytes};
    return statistic_mean(&pinning->objects) >= MIN_OBJECTS && finding->cost >= MIN_FREE_BYTES;
}

static bool concerns(const struct collection *collection)
{
    return collection->gc.pinned_objects >= MIN_OBJECTS;
}

const struct finding_kind finding_pinning = {
    .name = "pinning",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "Pinned objects keep the GC from compacting",
    .remedy = {.advice = "Do not pin new objects for long. Take such buffers from GC.AllocateArray with "
                         "pinned: true, or from a pool that has made them early.",
               .price = "Only a full GC frees an array of the pinned object heap, so reuse those.",
               .command = "sudo gctrace heap -p PID --duration 10s"},
    .explains = {&finding_fragmentation},
    .condition = "GCs met 100 pinned objects on average, and left half of the young generations and 1 MB "
                 "free, or gen2 is fragmented",
    .find = find,
    .concerns = concerns,
};
