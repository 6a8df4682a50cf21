#include "analysis/findings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/units.h"
#include "base/util.h"

#define MUCH_PAUSED_PERCENT 10
/* Shorter traces are mostly start-up, and a few GCs decide their share. */
#define MIN_GCS_FOR_A_SHARE 10
#define MIN_LARGE_OBJECT_GCS 3
#define MIN_GROWTH_SAMPLES 5
#define MIN_GROWTH_BYTES 10000000
#define MIN_DELAY_NS (10 * NS_PER_MS)
#define DELAY_DIVISOR 5

#define EVIDENCE(finding, ...) snprintf((finding)->evidence, sizeof((finding)->evidence), __VA_ARGS__)

static struct statistic sum_reasons(const struct gc_profile *profile, bool (*belongs)(uint32_t reason))
{
    struct statistic total = {0};

    for (uint32_t reason = 0; reason < REASON_COUNT; reason++) {
        if (belongs(reason)) {
            total.count += profile->pause_ns_by_reason[reason].count;
            total.sum += profile->pause_ns_by_reason[reason].sum;
        }
    }
    return total;
}

static bool find_induced(const struct process *process, struct finding *finding)
{
    struct statistic induced = sum_reasons(&process->profile, reason_is_induced);

    *finding = (struct finding){
        "induced", "GCs were asked for", "",
        "Look for calls of GC.Collect or GC.AddMemoryPressure, or a tool that takes heap dumps."};
    EVIDENCE(finding, "%" PRIu64 " of %" PRIu64 " GCs were induced, and account for %s of the %s paused.",
             induced.count, process->totals.count, show_duration(induced.sum).text,
             show_duration(process->totals.pause_ns).text);
    return induced.count != 0;
}

static bool find_large_object_churn(const struct process *process, struct finding *finding)
{
    struct statistic large = sum_reasons(&process->profile, reason_is_large_allocation);
    uint64_t full = process->totals.by_generation[GEN2];

    *finding =
        (struct finding){"large-object-churn", "Large objects force full GCs", "",
                         "Reuse arrays of 85,000 bytes and more, as with ArrayPool, or make them smaller."};
    EVIDENCE(finding,
             "Large allocations triggered %" PRIu64 " GCs, with %" PRIu64
             " gen2 GCs in all. At least %s went to the "
             "large and pinned object heaps.",
             large.count, full, show_bytes(process->coverage.between_gcs.large_bytes).text);
    return large.count >= MIN_LARGE_OBJECT_GCS && 4 * large.count >= full;
}

static bool find_growth(const struct process *process, struct finding *finding)
{
    const struct old_growth *growth = &process->profile.growth;
    uint64_t grown_bytes = saturating_sub(growth->last_bytes, growth->first_bytes);

    *finding = (struct finding){
        "gen2-growth", "Live data grows steadily", "",
        "Unless the program is still warming up, look for a leak or a cache without a bound."};
    EVIDENCE(finding,
             "What survives a gen2 GC went from %s to %s in %s, and rose at %" PRIu64 " of %" PRIu64
             " of them.",
             show_bytes(growth->first_bytes).text, show_bytes(growth->last_bytes).text,
             show_duration(saturating_sub(growth->last_ns, growth->first_ns)).text, growth->rises,
             growth->samples - 1);
    return growth->samples >= MIN_GROWTH_SAMPLES && 5 * growth->rises >= 4 * (growth->samples - 1) &&
           grown_bytes >= max_u64(MIN_GROWTH_BYTES, growth->first_bytes / 5);
}

static bool find_memory_load(const struct process *process, struct finding *finding)
{
    const struct statistic *high = &process->profile.high_memory_load;

    *finding = (struct finding){
        "high-memory-load", "Memory is nearly full", "",
        "The GC answers with blocking, compacting full GCs. Raise the memory limit, or hold less."};
    EVIDENCE(finding,
             "Memory load was %d%% or more at %" PRIu64 " of %" PRIu64 " GCs, and reached %" PRIu64
             "%% at GC %u.",
             HIGH_MEMORY_LOAD_PERCENT, high->count, process->totals.count, high->max, high->max_number);
    return high->count != 0;
}

static bool find_long_suspensions(const struct process *process, struct finding *finding)
{
    const struct statistic *slow = &process->profile.long_suspend_ns;

    *finding =
        (struct finding){"long-suspension", "Threads were slow to stop", "",
                         "A thread had no CPU, or was in a long call that the runtime cannot interrupt."};
    EVIDENCE(finding, "Suspension took %s or more at %" PRIu64 " of %" PRIu64 " GCs, and %s at GC %u.",
             show_duration(LONG_SUSPENSION_NS).text, slow->count, process->totals.count,
             show_duration(slow->max).text, slow->max_number);
    return slow->count != 0;
}

static bool find_delay(const struct process *process, struct finding *finding, enum share share)
{
    uint64_t delay_ns = process->causes.share_ns[share];

    EVIDENCE(finding, "Of the %s paused, %s went to this.", show_duration(process->totals.pause_ns).text,
             show_duration(delay_ns).text);
    return delay_ns >= MIN_DELAY_NS && delay_ns >= process->totals.pause_ns / DELAY_DIVISOR;
}

static bool find_throttling(const struct process *process, struct finding *finding)
{
    *finding =
        (struct finding){"cpu-quota", "The CPU quota ran out during pauses", "",
                         "Raise the CPU limit. Under Server GC, fewer heaps also use it up more slowly."};
    return find_delay(process, finding, SHARE_THROTTLED);
}

static bool find_contention(const struct process *process, struct finding *finding)
{
    *finding = (struct finding){
        "cpu-contention", "The GC waited for a CPU", "",
        "Give the process more CPU weight or cores of its own; the worst pauses name who had them."};
    return find_delay(process, finding, SHARE_CPU_WAIT);
}

static bool find_reclaim(const struct process *process, struct finding *finding)
{
    *finding = (struct finding){
        "memory-pressure", "The GC waited for memory", "",
        "The kernel was reclaiming pages or reading them back. Raise the memory limit, or hold less."};
    return find_delay(process, finding, SHARE_MEMORY);
}

static bool find_much_pause(const struct process *process, struct finding *finding)
{
    struct allocation_total allocation = process_allocation(process);

    *finding =
        (struct finding){"much-paused", "The program spends long in pauses", "",
                         "Allocate less, or let less survive; the rollup shows which generation costs most."};
    if (allocation.has_rate)
        EVIDENCE(finding, "It was paused for %.1f%% of the time, and allocated %s/s.",
                 process_paused_percent(process), BYTES_TEXT(allocation.bytes_per_second));
    else
        EVIDENCE(finding, "It was paused for %.1f%% of the time.", process_paused_percent(process));
    return process_paused_percent(process) >= MUCH_PAUSED_PERCENT &&
           process->totals.count >= MIN_GCS_FOR_A_SHARE;
}

static bool find_open_pause(const struct process *process, struct finding *finding)
{
    const struct open_pause *pause = &process->open_pause;
    SCOPED_MEMORY char *words =
        pause->begin_ns && pause->words ? text_from_bytes(pause->words, strnlen(pause->words, 350)) : NULL;

    *finding = (struct finding){
        "unfinished-pause", "A pause had not ended", "",
        "It is in none of the totals. `--events` shows each report of it, with any late thread's stack."};
    if (words)
        EVIDENCE(finding, "When last seen it had lasted %s; %s: %s.", TIME_TEXT(pause->elapsed_ns),
                 name_of(&cause_names, pause->cause), words);
    return words != NULL;
}

/* Only gctrace's captures say which events were on. */
static bool find_no_gcs(const struct process *process, struct finding *finding)
{
    uint64_t watched_ns = process_watched_ns(process);

    *finding = (struct finding){"no-gcs", "The trace has no GCs, so it says nothing about them", "",
                                "Record while the program is busy, with `sudo gctrace run -p PID -o FILE` or "
                                "`dotnet-trace collect -p PID --profile gc-collect`."};
    if (!watched_ns && process->coverage.gc_events.since_ns)
        EVIDENCE(finding, "GC events were off: they need the keyword gc, at the level informational.");
    else if (process->lost)
        EVIDENCE(finding, "Events were lost, and any GC's were among them.");
    else if (process->coverage.knows_state)
        EVIDENCE(finding, "No GC ran from its start to its end in the %s for which GC events were on.",
                 TIME_TEXT(watched_ns));
    else
        EVIDENCE(finding, "It has no GC's events: either they were off, or no GC ran in its %s.",
                 TIME_TEXT(watched_ns));
    return !process->totals.count && (process->runtime_events || process->described);
}

size_t findings_of(const struct process *process, struct finding findings[MAX_FINDINGS])
{
    static bool (*const finders[MAX_FINDINGS])(const struct process *, struct finding *) = {
        find_open_pause,  find_no_gcs, find_throttling,       find_contention,         find_reclaim,
        find_memory_load, find_growth, find_long_suspensions, find_large_object_churn, find_induced,
        find_much_pause};
    size_t count = 0;

    for (size_t i = 0; i < MAX_FINDINGS; i++)
        count += finders[i](process, &findings[count]);
    return count;
}
