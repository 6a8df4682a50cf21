#include "view/checks.h"

#include "analysis/advice/findings.h"
#include "base/util.h"

void checks_each(const struct process_result *process, bool only_memory,
                 void (*visit)(void *context, const char *subject, const char *lack), void *context)
{
    const struct gc_totals *totals = &process->totals;
    const struct {
        bool is_of_memory;
        bool is_judged;
        const char *subject;
        const char *lack;
    } checks[] = {
        {false, totals->count, "what triggered the GCs, where their work went, and pinning",
         "the trace has no GC"},
        {false, totals->count >= MIN_GCS_FOR_SHARE, "the share of the time in pauses, and the size of gen0",
         "that takes ten GCs"},
        {false, totals->causes.explained, "delays by CPU quotas, other tasks and reclaim",
         totals->count ? "that takes the evidence which `gctrace run` gathers" : "the trace has no GC"},
        {true, totals->by_generation[GEN2] >= MIN_GCS_FOR_GROWTH, "growth of live data",
         "that takes five gen2 GCs"},
        {false, totals->full.count >= MIN_GCS_FOR_DEATHS, "what dies in gen2",
         "that takes three gen2 GCs that nobody asked for"},
        {true, process->memory.samples, "the parts of memory and their limits",
         "the trace has no sample of memory"},
        {true, process->memory.sample.gc.number || totals->count, "fragmentation, and the finalizer queue",
         "the trace has no figures of a GC"},
        {true, process->memory.samples > 1, "growth of native memory", "that takes two samples of memory"},
    };

    for (int judged = 1; judged >= 0; judged--)
        for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
            if (checks[i].is_judged == judged && (checks[i].is_of_memory || !only_memory))
                visit(context, checks[i].subject, judged ? NULL : checks[i].lack);
}
