#include "analysis/advice/findings.h"

#include <stdlib.h>

#include "base/util.h"

#define MIN_DELAY_NS (10 * NS_PER_MS)
#define DELAY_DIVISOR 5
#define MUCH_BYTES 50000000
#define MIN_SEARCH_NS (50 * NS_PER_MS)
/* Below this, it is the number of GCs that is to blame. */
#define MIN_SEARCH_NS_PER_GC (500 * NS_PER_US)
/* At most, where the objects are small and none is in the CPU's cache. */
#define MARKING_NS_PER_BYTE 4

static int compare_ranks(const void *a, const void *b)
{
    const struct finding_kind *first = *(const void *const *)a;
    const struct finding_kind *second = *(const void *const *)b;

    return descending(second->rank, first->rank) ?: strcmp(first->name, second->name);
}

static int compare_costs(const void *a, const void *b)
{
    const struct finding *first = a;
    const struct finding *second = b;

    return descending(second->kind->rank, first->kind->rank) ?: descending(first->cost, second->cost) ?: descending(second->causes, first->causes) ?: strcmp(first->kind->name, second->kind->name);
}

static const struct finding_kind *const all_kinds[FINDING_KINDS] = {
#define FINDING(name) &finding_##name,
#include "findings.def"
};

void finding_kinds(const struct finding_kind *kinds[FINDING_KINDS])
{
    memcpy(kinds, all_kinds, sizeof(all_kinds));
    qsort(kinds, FINDING_KINDS, sizeof(void *), compare_ranks);
}

/* A cause that accounts for less than a third of the cost explains too little. */
static void put_effects_after(const struct finding *cause, struct finding *findings, size_t count)
{
    for (struct finding *effect = findings; effect < findings + count; effect++)
        for (size_t i = 0; i < MAX_EXPLAINED; i++)
            if (cause->kind->explains[i] == effect->kind && cause->cost >= effect->cost / 3) {
                effect->cost = min_u64(effect->cost, cause->cost);
                effect->causes = (unsigned)max_u64(effect->causes, cause->causes + 1);
            }
}

static void complete(struct finding *finding, const struct finding_kind *kind)
{
    finding->kind = kind;
    finding->samples = finding->samples ?: kind->samples;
    finding->remedy.command = finding->remedy.command ?: kind->remedy.command;
    if (finding->remedy.advice)
        return;
    finding->remedy.advice = kind->remedy.advice;
    finding->remedy.price = kind->remedy.price;
}

size_t findings_of(const struct process_result *process, bool only_memory,
                   struct finding findings[FINDING_KINDS])
{
    size_t count = 0;

    for (size_t i = 0; i < FINDING_KINDS; i++)
        if ((!only_memory || all_kinds[i]->is_of_memory) && all_kinds[i]->find(process, &findings[count]))
            complete(&findings[count++], all_kinds[i]);
    /* Twice, for a cause that is itself an effect. */
    for (size_t i = 0; i < 2 * count; i++)
        put_effects_after(&findings[i % count], findings, count);
    qsort(findings, count, sizeof(*findings), compare_costs);
    return count;
}

size_t findings_while_watching(const struct process_result *process, struct finding findings[FINDING_KINDS])
{
    size_t kept = 0;

    for (size_t i = 0, count = findings_of(process, false, findings); i < count; i++)
        if (findings[i].kind != &finding_no_gcs)
            findings[kept++] = findings[i];
    return kept;
}

bool is_much_memory(const struct process_result *process, uint64_t bytes)
{
    uint64_t limit_bytes = process->memory.sample.container.limit_bytes ?: UINT64_MAX;

    return bytes >=
           max_u64(min_u64(MUCH_BYTES, limit_bytes / 4), process->memory.account.total.resident_bytes / 4);
}

bool is_percent_of_time(const struct process_result *process, uint64_t pause_ns, unsigned percent)
{
    return pause_ns >= process_watched_ns(process) / 100 * percent;
}

uint64_t free_bytes_in(const struct process_result *process, enum generation generation)
{
    const struct memory_sample *sample = &process->memory.sample;

    return sample->gc.number
               ? min_u64(sample->gc.free_bytes[generation], sample->areas[generation].resident_bytes)
               : process->totals.last_free_bytes[generation];
}

uint64_t objects_bytes_in(const struct process_result *process, enum generation generation)
{
    const struct gc_totals *totals = &process->totals;

    return process->memory.sample.gc.number
               ? gc_objects_bytes(&process->memory.sample.gc, generation, generation)
               : saturating_sub(totals->last_after_bytes[generation], totals->last_free_bytes[generation]);
}

bool find_delay(const struct process_result *process, struct finding *finding, enum share share)
{
    const struct cause_totals *causes = &process->totals.causes;
    uint64_t delay_ns = causes->share_ns[share];

    *finding = (struct finding){
        .sentence = "Of the {pause} paused, {delay} went to this.",
        .figures = {FIGURE("pause", NS, process->totals.pause_ns), FIGURE("delay", NS, delay_ns)},
        .cost = delay_ns};
    return delay_ns >= MIN_DELAY_NS && delay_ns >= process->totals.pause_ns / DELAY_DIVISOR &&
           (is_percent_of_time(process, delay_ns, 1) || causes->longest_share_ns[share] >= LONG_PAUSE_NS);
}

bool find_search(const struct process_result *process, struct finding *finding, enum work_phase phase,
                 enum mark_root root)
{
    const struct gc_totals *totals = &process->totals;
    uint64_t phase_ns = totals->work.ns[phase];

    *finding = (struct finding){
        .sentence = "Of the {pause} paused in {gcs} GCs, {phase} went to this, and found {promoted} alive.",
        .figures = {FIGURE("pause", NS, totals->pause_ns), FIGURE("gcs", COUNT, totals->count),
                    FIGURE("phase", NS, phase_ns),
                    FIGURE("promoted", BYTES, totals->mark_promoted_bytes[root])},
        .cost = saturating_sub(phase_ns, totals->mark_promoted_bytes[root] * MARKING_NS_PER_BYTE)};
    return finding->cost >= max_u64(MIN_SEARCH_NS, totals->pause_ns / 4) &&
           finding->cost >= totals->count * MIN_SEARCH_NS_PER_GC &&
           is_percent_of_time(process, finding->cost, 1);
}

bool is_full_gc(const struct collection *collection)
{
    return collection->gc.generation == GEN2;
}

bool is_delayed_by(const struct collection *collection, enum share share)
{
    return collection->explanation.share_ns[share] > collection->gc.pause_ns / DELAY_DIVISOR;
}

bool is_spent_on(const struct collection *collection, enum work_phase phase)
{
    return collection->work.ns[phase] > collection->gc.pause_ns / 4;
}
