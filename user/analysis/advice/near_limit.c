/* The container is nearly full, or soon will be. */
#include "analysis/advice/remedies.h"
#include "analysis/memory/growth.h"
#include "base/util.h"

#define NEAR_PERCENT 90
#define SOON_NS (3600 * NS_PER_S)
/* A process that is starting grows fast, and then stops. */
#define HALF_PERCENT 50
#define HELD                                                                                                \
    "The container holds {held} that the kernel cannot take back, of a limit of {limit}. Its largest part " \
    "is {part}, with {largest}."

static bool find(const struct process_result *process, struct finding *finding)
{
    const struct memory_log *log = &process->memory;
    const struct memory_point *last = log->points.count ? &log->points.items[log->points.count - 1] : NULL;
    struct memory_growth growth = memory_growth_of(log);
    struct value until_ns = growth.until_limit_ns;
    uint32_t fastest = fastest_grower(log, &growth);
    uint32_t largest = PART_ANONYMOUS;

    if (!last || !last->limit_bytes || process->oom_killed)
        return false;
    for (uint32_t grower = 0; grower < GROWER_OF(CHARGE_PAGE_CACHE); grower++)
        if (grower_is_known(log, grower) && grower != PART_IMAGES &&
            last->bytes[grower] > last->bytes[largest])
            largest = grower;
    *finding = (struct finding){
        .sentence =
            until_ns.known ? HELD
                " What grows most is {growing}, and at the present rate it meets the limit in {until}."
                           : HELD,
        .figures = {FIGURE("held", BYTES, last->held_bytes),
                    FIGURE("limit", BYTES, last->limit_bytes),
                    TEXT_FIGURE("part", grower_name(largest)),
                    FIGURE("largest", BYTES, last->bytes[largest]),
                    {"growing", UNIT_TEXT, text_of(until_ns.known ? grower_name(fastest) : NULL)},
                    {"until", UNIT_NS, until_ns}},
        .remedy.advice = advice_on(until_ns.known ? fastest : largest)};
    return last->held_bytes >=
           last->limit_bytes / 100 *
               (until_ns.known && until_ns.number < SOON_NS ? HALF_PERCENT : NEAR_PERCENT);
}

const struct finding_kind finding_near_limit = {
    .name = "near-limit",
    .rank = RANK_NEAR_LIMIT,
    .is_of_memory = true,
    .title = "The container is near its memory limit",
    .remedy = {.advice = "Raise the limit.", .command = SEE_MEMORY},
    .condition =
        "what the kernel cannot take back is 90% of the container's limit, or is half of it and would meet "
        "it within an hour",
    .find = find,
};
