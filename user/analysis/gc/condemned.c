#include "analysis/gc/condemned.h"

#include "base/util.h"

#define BIT(number) (1U << (number))
#define YOUNG (BIT(GEN0) | BIT(GEN1))
#define ANY (YOUNG | BIT(GEN2))

/* What is worked out here, above the 31 conditions of the GC's own. */
#define INDUCED (1ULL << 32)
#define LARGE_BUDGET (1ULL << 33)
#define OWN_BUDGET (1ULL << 34)
#define LONG_AGO (1ULL << 35)
#define LOW_MEMORY (1ULL << 36)
#define GCTRACE (1ULL << 37)

/* The first that fits is the cause. */
static const struct {
    uint64_t conditions;
    uint32_t generations;
    struct condemned_cause cause;
} causes[] = {
    {BIT(15), YOUNG, {"opens-background", "a background GC opens with a young one", MAY_BE_BACKGROUND}},
    {GCTRACE, ANY, {"gctrace", "gctrace heap or gctrace collect asked for it", MAY_BE_BACKGROUND}},
    {INDUCED, ANY, {"induced", "it was asked for, by GC.Collect or another tool", MAY_BE_BACKGROUND}},
    {BIT(12) | BIT(21),
     BIT(GEN2),
     {"before-oom", "a last try before OutOfMemoryException", BLOCKS_FOR_MEMORY}},
    {BIT(22) | BIT(23),
     BIT(GEN2),
     {"hard-limit", "the heap is near its hard limit, and large objects have space to give",
      BLOCKS_FOR_MEMORY}},
    {BIT(17), YOUNG, {"unproductive", "gen2 was due, but recent full GCs freed little", MAY_BE_BACKGROUND}},
    {BIT(18) | BIT(19),
     BIT(GEN2),
     {"provisional-full", "memory load is high, and gen2 had to grow", BLOCKS_FOR_MEMORY}},
    {BIT(20),
     YOUNG,
     {"provisional", "memory load is high, so gen1 is tried before a full GC", MAY_BE_BACKGROUND}},
    {BIT(9) | BIT(10),
     BIT(GEN2),
     {"memory-load", "memory load is high and gen2 is fragmented", BLOCKS_FOR_MEMORY}},
    {BIT(7), BIT(GEN2), {"gen2-fragmented", "gen2 is fragmented", BLOCKS_TO_COMPACT}},
    {BIT(8),
     BIT(GEN2),
     {"gen2-has-room", "gen2 has much free space that compacting would return", BLOCKS_TO_COMPACT}},
    {BIT(1), BIT(GEN2), {"expand", "the heap must grow, which takes a full GC", BLOCKS_FOR_MEMORY}},
    {LARGE_BUDGET,
     BIT(GEN2),
     {"large-budget", "large or pinned objects used up their budget", MAY_BE_BACKGROUND}},
    {OWN_BUDGET | BIT(11),
     BIT(GEN2),
     {"gen2-budget", "promotion into gen2 used up its budget", MAY_BE_BACKGROUND}},
    {BIT(16),
     BIT(GEN2),
     {"gen2-nearly-due", "memory load is high and gen2's budget is nearly used up", MAY_BE_BACKGROUND}},
    {BIT(24) | BIT(25) | BIT(26),
     BIT(GEN2),
     {"servo", "background GC tuning called for it", MAY_BE_BACKGROUND}},
    {OWN_BUDGET, BIT(GEN1), {"gen1-budget", "promotion into gen1 used up its budget", MAY_BE_BACKGROUND}},
    {BIT(4), BIT(GEN1), {"low-ephemeral", "the young generations are short of space", MAY_BE_BACKGROUND}},
    {BIT(5), BIT(GEN1), {"cards", "many old objects point to gen1, which slows gen0 GCs", MAY_BE_BACKGROUND}},
    {BIT(6),
     BIT(GEN1),
     {"young-fragmented", "the young generations are fragmented, as by pinning", MAY_BE_BACKGROUND}},
    {LONG_AGO,
     BIT(GEN1) | BIT(GEN2),
     {"time", "that generation had not been collected for long", MAY_BE_BACKGROUND}},
    {LOW_MEMORY, ANY, {"low-memory", "the system reported low memory", BLOCKS_FOR_MEMORY}},
    {BIT(28) | BIT(29), ANY, {"stress", "GC stress is on", MAY_BE_BACKGROUND}},
    {OWN_BUDGET, BIT(GEN0), {"gen0-budget", "allocation used up gen0's budget", MAY_BE_BACKGROUND}},
    {0,
     0,
     {"unknown", "the GC recorded no cause, as for the early gen2 GC by which DATAS sizes the heap",
      MAY_BE_BACKGROUND}},
};

_Static_assert(ARRAY_SIZE(causes) == CONDEMNED_CAUSE_COUNT, "the count sizes arrays elsewhere");

static uint64_t conditions_of(const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;
    uint64_t conditions = (collection->condemned_conditions | collection->global_conditions) & INT32_MAX;
    uint32_t by_budget = collection->condemned_generations >> 4 & 3;
    uint32_t by_time = collection->condemned_generations >> 6 & 3;

    conditions |= reason_is_induced(gc->reason) ? INDUCED : 0;
    conditions |= gc->reason == REASON_GCTRACE ? GCTRACE : 0;
    conditions |= reason_is_large_allocation(gc->reason) ? LARGE_BUDGET : 0;
    conditions |= reason_is_low_memory(gc->reason) ? LOW_MEMORY : 0;
    /* During a background GC, one that is due for gen2 takes gen1. */
    conditions |= by_budget >= gc->generation ? OWN_BUDGET : 0;
    conditions |= by_time >= gc->generation ? LONG_AGO : 0;
    return conditions;
}

unsigned condemned_cause_of(const struct collection *collection)
{
    uint64_t conditions = conditions_of(collection);
    unsigned index = 0;

    while (causes[index].conditions && !((causes[index].conditions & conditions) &&
                                         (causes[index].generations & BIT(collection->gc.generation))))
        index++;
    return index;
}

struct condemned_cause condemned_cause(unsigned index)
{
    return causes[index].cause;
}

const char *reason_in_words(uint32_t reason)
{
    static const char *const words[REASON_KINDS] = {
        "small objects used up their allocation budget",
        "GC.Collect, or a tool, asked for it",
        "the system reported low memory",
        "the runtime gave no reason",
        "large or pinned objects used up their allocation budget",
        "a small object found no room",
        "a large object found no room",
        "GC.Collect, or added memory pressure, allowed the GC to choose",
        "GC stress is on",
        "the system reported low memory, and a blocking GC was forced",
        "GC.Collect asked for a compacting GC",
        "the host reported low memory",
        "memory load is high, and the gen1 GC before it was not enough",
        "the host reported low memory, and a blocking GC was forced",
        "background GC tuning, for small objects",
        "background GC tuning, for large objects",
        "background GC tuning, on its way to the goal",
        "GC.Collect asked for an aggressive GC",
        "a reason that is newer than this gctrace",
        "gctrace heap or gctrace collect asked for it, not the program",
    };

    return words[reason];
}
