#include "analysis/advice/remedies.h"
#include "base/util.h"

#define CONSERVE 7
#define CONSERVE_MOST 9

/* Free space is at its most after a full GC. What allocation has used before the next was not wasted. */
static uint64_t wasted_bytes(const struct process_result *process, enum generation generation)
{
    const struct gc_totals *totals = &process->totals;

    return min_u64(free_bytes_in(process, generation),
                   totals->by_generation[GEN2] > 1 ? totals->unused_free_bytes[generation] : UINT64_MAX);
}

static bool find(const struct process_result *process, struct finding *finding)
{
    static const char *const places[GENERATION_COUNT] = {
        [GEN2] = "gen2", [GEN_LARGE] = "the large object heap", [GEN_PINNED] = "the pinned object heap"};
    uint64_t conserve = process->settings.of[SETTING_ConserveMemory].value;
    enum generation worst = GEN2;
    uint64_t bytes;

    for (enum generation generation = GEN_LARGE; generation <= GEN_PINNED; generation++)
        worst = wasted_bytes(process, generation) > wasted_bytes(process, worst) ? generation : worst;
    bytes = wasted_bytes(process, worst);
    *finding = (struct finding){.sentence = "{free} is free among the {objects} of objects in {place}.",
                                .figures = {FIGURE("free", BYTES, bytes),
                                            FIGURE("objects", BYTES, objects_bytes_in(process, worst)),
                                            TEXT_FIGURE("place", places[worst])},
                                .cost = bytes,
                                .samples = worst == GEN2        ? SET_DIED_OLD
                                           : worst == GEN_LARGE ? SET_LARGE
                                                                : SET_PINNED};
    if (worst == GEN_PINNED)
        finding->remedy = (struct remedy){.advice = "No GC can close these holes. Allocate the pinned arrays "
                                                    "that stay together and early, and reuse the others.",
                                          .price = "What is kept for reuse stays in memory."};
    else
        advise(finding, SETTING_ConserveMemory, conserve < CONSERVE ? CONSERVE : CONSERVE_MOST);
    return is_much_memory(process, bytes) && bytes > objects_bytes_in(process, worst);
}

const struct finding_kind finding_fragmentation = {
    .name = "fragmentation",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "The heap is fragmented",
    .remedy = {.advice = "The holes that dead objects have left are not being filled. Have the GC compact "
                         "when much is free.",
               .price = "Full GCs come more often, and those that compact stop the program.",
               .command = SEE_HEAP},
    .condition = "the free space in gen2, or in the large or the pinned object heap, is" MUCH_CONDITION
                 ", and more than the objects there",
    .find = find,
    .concerns = is_full_gc,
};
