/* Pauses took a large share of the time. */
#include "analysis/advice/remedies.h"
#include "analysis/allocation_total.h"

#define MIN_PERCENT 10

static bool find(const struct process_result *process, struct finding *finding)
{
    struct allocation_total allocation = process_allocation(process);
    double percent = process_paused_percent(process);

    *finding = (struct finding){
        .sentence = allocation.has_rate ? "It was paused for {paused} of the time, and allocated {rate}."
                                        : "It was paused for {paused} of the time.",
        .figures = {
            {"paused", UNIT_REAL_PERCENT, real_if(true, percent)},
            {"rate", UNIT_BYTES_PER_SECOND, number_if(allocation.has_rate, allocation.bytes_per_second)}}};
    return percent >= MIN_PERCENT && process->totals.count >= MIN_GCS_FOR_SHARE;
}

static bool concerns(const struct collection *collection)
{
    return collection->gc.pause_ns != 0;
}

const struct finding_kind finding_much_paused = {
    .name = "much-paused",
    .rank = RANK_SYMPTOM,
    .title = "The program spends long in pauses",
    .remedy = {.advice = "Allocate less, or let less survive.", .command = SEE_ALLOCATIONS},
    .samples = SET_ALL,
    .condition = "ten or more GCs paused the program for a tenth of the time or more",
    .find = find,
    .concerns = concerns,
};
