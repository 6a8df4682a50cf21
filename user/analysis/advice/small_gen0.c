#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MIN_PERCENT 10
#define FREQUENT_NS (50 * NS_PER_MS)
/* A GC of a larger gen0 finds less in the CPU's cache. This stays short of what gc-budget would cut. */
#define MARGIN 2
#define MOST_BYTES (256 * MIB)
/* Of a limit, gen0 may have one part in this many. */
#define LIMIT_DIVISOR 4

static uint64_t most_gen0_bytes(const struct process_result *process)
{
    uint64_t limit_bytes = process->settings.of[SETTING_HardLimit].value ?: process->description.memory_limit_bytes ?: UINT64_MAX;

    return min_u64(MOST_BYTES, limit_bytes / LIMIT_DIVISOR / heaps_of(process) / MIB * MIB);
}

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct young_totals *young = &process->totals.young;
    uint64_t each_bytes = young->gen0_bytes / max_u64(young->count, 1);
    /* DATAS answers a larger budget with fewer heaps. */
    uint64_t share = process->settings.of[SETTING_Datas].value ? heaps_of(process) : 1;
    uint64_t bytes =
        min_u64(MARGIN * share * ample_gen0_bytes(process, each_bytes), most_gen0_bytes(process));
    bool is_frequent = young->count * FREQUENT_NS >= process_watched_ns(process);
    struct setting most = process->settings.of[SETTING_Gen0MaxBudget];

    *finding = (struct finding){
        .sentence = "{gcs} young GCs came in {watched}, one for every {each} allocated, and took {fixed} "
                    "that does not depend on that size.",
        .figures = {FIGURE("gcs", COUNT, young->count), FIGURE("watched", NS, process_watched_ns(process)),
                    FIGURE("each", BYTES, each_bytes * heaps_of(process)),
                    FIGURE("fixed", NS, young->fixed_ns),
                    FIGURE("more", BYTES, saturating_sub(bytes, each_bytes) * heaps_of(process))},
        .cost = young->fixed_ns};
    advise(finding, SETTING_Gen0Size, bytes);
    if (setting_is_given(most) && most.value < bytes)
        advise(finding, SETTING_Gen0MaxBudget, bytes);
    /* If much survives, or survives twice, a larger gen0 would only have more of it. */
    return young->count >= MIN_GCS_FOR_SHARE &&
           is_percent_of_time(process, young->fixed_ns, is_frequent ? MIN_PERCENT / 2 : MIN_PERCENT) &&
           bytes >= 2 * each_bytes && young->survived_again_bytes <= young->survived_bytes / 2 &&
           young->survived_bytes <= young->gen0_bytes * heaps_of(process) / 4;
}

static bool concerns(const struct collection *collection)
{
    return !is_full_gc(collection) && collection->gc.reason == REASON_ALLOC_SMALL;
}

const struct finding_kind finding_small_gen0 = {
    .name = "small-gen0",
    .rank = RANK_BY_TIME,
    .title = "gen0 is too small for the rate of allocation",
    .remedy = {.advice = "A young GC costs about the same however much garbage it frees. Give gen0 a larger "
                         "budget, or allocate less.",
               .price = "It takes up to {more} more memory.",
               .command = SEE_ALLOCATIONS},
    .samples = SET_ALL,
    .condition = "ten or more young GCs took a tenth of the time apart from planning, or half that at 20 a "
                 "second; little survived; and there is room to double gen0",
    .find = find,
    .concerns = concerns,
};
