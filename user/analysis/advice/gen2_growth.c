/* More and more survives each full GC. */
#include "analysis/advice/remedies.h"
#include "base/util.h"

#define MIN_GROWTH_BYTES 10000000

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct old_growth *growth = &process->totals.growth;
    uint64_t grown_bytes = saturating_sub(growth->last_bytes, growth->first_bytes);

    *finding = (struct finding){
        .sentence = "What survives a gen2 GC went from {first} to {last} in {span}, and rose at {rises} of "
                    "{steps} of them.",
        .figures = {FIGURE("first", BYTES, growth->first_bytes), FIGURE("last", BYTES, growth->last_bytes),
                    FIGURE("span", NS, saturating_sub(growth->last_ns, growth->first_ns)),
                    FIGURE("rises", COUNT, growth->rises), FIGURE("steps", COUNT, growth->samples - 1)},
        .cost = grown_bytes};
    return growth->samples >= MIN_GCS_FOR_GROWTH && 5 * growth->rises >= 4 * (growth->samples - 1) &&
           grown_bytes >= max_u64(MIN_GROWTH_BYTES, growth->first_bytes / 5);
}

const struct finding_kind finding_gen2_growth = {
    .name = "gen2-growth",
    .rank = RANK_BY_BYTES,
    .is_of_memory = true,
    .title = "Live data grows steadily",
    .remedy = {.advice =
                   "Unless the program is still warming up, look for a leak or a cache without a bound.",
               .price = "What a bounded cache drops must be made again.",
               .command = "sudo gctrace heap -p PID --duration 1m"},
    .samples = SET_SURVIVORS,
    .condition = "over five or more gen2 GCs, the bytes that survive rose at four in five, and by 10 MB and "
                 "a fifth in all",
    .find = find,
    .concerns = is_full_gc,
};
