#include "analysis/advice/remedies.h"
#include "base/util.h"

#define LONGEST \
    "{gcs} gen2 GCs stopped the program throughout, for {pause} in all and {longest} at GC {number}. "
#define BACKGROUND_PRICE "A background GC takes more CPU time in all, and the heap grows while it runs."

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct full_totals *full = &process->totals.full;
    struct condemned_cause cause = condemned_cause(full->blocking_cause);
    struct setting concurrent = process->settings.of[SETTING_Concurrent];
    bool is_batch = full->blocking_pause_mode == PAUSE_MODE_BATCH;

    *finding = (struct finding){
        .sentence = LONGEST "That one was not a background GC, since {why}.",
        .figures = {FIGURE("gcs", COUNT, full->blocking_ns.count), FIGURE("pause", NS, full->blocking_ns.sum),
                    FIGURE("longest", NS, full->blocking_ns.max),
                    FIGURE("number", COUNT, full->blocking_ns.max_number), TEXT_FIGURE("why", cause.words)},
        .cost = saturating_sub(full->blocking_ns.sum, full->blocking_delay_ns)};
    if (cause.blocks == BLOCKS_FOR_MEMORY) {
        finding->remedy = (struct remedy){"Raise the memory limit, or hold less.",
                                          "It can take more of the machine's memory.", SEE_MEMORY};
    } else if (is_batch && concurrent.value) {
        finding->sentence = LONGEST "The program has turned background GCs off.";
        finding->remedy = (struct remedy){"Remove the code that sets GCSettings.LatencyMode to Batch.",
                                          BACKGROUND_PRICE, NULL};
    } else if (is_batch) {
        finding->sentence = LONGEST "Background GCs are turned off.";
        finding->remedy = (struct remedy){
            "Turn them on, unless it is a batch job to which pauses do not matter.", BACKGROUND_PRICE, NULL};
        advise(finding, SETTING_Concurrent, true);
    } else if (cause.blocks == BLOCKS_TO_COMPACT) {
        finding->remedy = (struct remedy){"Only a blocking GC compacts. With GCSettings.LatencyMode set to "
                                          "SustainedLowLatency, the GC does that only when memory is short.",
                                          "The heap stays fragmented, and so larger.", NULL};
    } else {
        finding->sentence = LONGEST "The GC recorded no reason against a background GC.";
    }
    return full->blocking_ns.max >= LONG_PAUSE_NS && full->blocking_ns.sum >= process->totals.pause_ns / 4;
}

static bool concerns(const struct collection *collection)
{
    return is_full_gc(collection) && collection->gc.kind != GC_BACKGROUND &&
           !reason_is_induced(collection->gc.reason) && collection->gc.reason != REASON_GCTRACE;
}

const struct finding_kind finding_blocking_gen2 = {
    .name = "blocking-gen2",
    .rank = RANK_BY_TIME,
    .title = "Full GCs stop the program",
    .remedy = {.advice = "Such a GC takes as long as there are live objects to mark. Keep fewer, as by "
                         "holding structs in arrays.",
               .command = SEE_HEAP},
    .explains = {&finding_large_object_churn, &finding_mid_life_crisis},
    .condition = "blocking gen2 GCs that nobody asked for took a quarter of the pause time, and one of them "
                 "50 ms. It says why they were not background GCs",
    .find = find,
    .concerns = concerns,
};
