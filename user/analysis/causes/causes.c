#include "analysis/causes/causes.h"

#include <inttypes.h>

#include "base/units.h"
#include "base/util.h"

#define MANY_FAULTS_NS (100 * NS_PER_MS)
#define FULL_PERCENT 90
#define NOTABLE_DIVISOR 5

ENUM_NAMES(cause_names, "gc-work", "cpu-quota", "cpu-contention", "memory-pressure", "slow-suspend",
           "stopped", "unexplained");
ENUM_NAMES(share_keys, "suspend_ns", "work_ns", "cpu_wait_ns", "throttled_ns", "memory_ns", "stopped_ns",
           "restart_ns", "unexplained_ns");
ENUM_NAMES(share_words, "suspension", "GC work", "waiting for a CPU", "throttled", "reclaim and faults",
           "stopped", "restart", "unexplained");

static uint64_t take(uint64_t *left_ns, uint64_t wanted_ns)
{
    wanted_ns = min_u64(wanted_ns, *left_ns);
    *left_ns -= wanted_ns;
    return wanted_ns;
}

/* A few major faults are only code that runs for the first time. */
static bool shows_pressure(const struct evidence *evidence)
{
    return evidence_delay_ns(evidence, THREAD_RECLAIMING) ||
           evidence_delay_ns(evidence, THREAD_FAULTING) >= MANY_FAULTS_NS ||
           evidence->memory.usage_bytes > evidence->memory.limit_bytes / 100 * FULL_PERCENT;
}

static enum cause cause_of(const uint64_t share_ns[SHARE_COUNT], const struct evidence *evidence)
{
    bool slow = share_ns[SHARE_SUSPEND] >= LATE_NS;
    /* Stopping and restarting threads in good time are part of the work of any GC. */
    uint64_t routine_ns = share_ns[SHARE_RESTART] + (slow ? 0 : share_ns[SHARE_SUSPEND]);
    const uint64_t weight_ns[CAUSE_COUNT] = {
        [CAUSE_GC_WORK] = share_ns[SHARE_WORK] ? share_ns[SHARE_WORK] + routine_ns : 0,
        [CAUSE_CPU_QUOTA] = share_ns[SHARE_THROTTLED],
        [CAUSE_CPU_CONTENTION] = share_ns[SHARE_CPU_WAIT],
        [CAUSE_MEMORY_PRESSURE] = share_ns[SHARE_MEMORY],
        [CAUSE_SLOW_SUSPEND] = slow ? share_ns[SHARE_SUSPEND] : 0,
        [CAUSE_STOPPED] = share_ns[SHARE_STOPPED],
        [CAUSE_UNEXPLAINED] = share_ns[SHARE_UNEXPLAINED],
    };
    enum cause cause = CAUSE_UNEXPLAINED;

    for (enum cause other = 0; other < CAUSE_COUNT; other++)
        if (weight_ns[other] > weight_ns[cause])
            cause = other;
    /* The CPU's part of each fault is counted as work. On a fast disk it is about as large as the memory
     * share, which then outweighs the real work from a third on. */
    if (cause == CAUSE_GC_WORK && shows_pressure(evidence) &&
        3 * share_ns[SHARE_MEMORY] > share_ns[SHARE_WORK])
        return CAUSE_MEMORY_PRESSURE;
    return cause == CAUSE_MEMORY_PRESSURE && !shows_pressure(evidence) ? CAUSE_UNEXPLAINED : cause;
}

struct explanation explain(struct pause_lengths lengths, const struct evidence *evidence, uint32_t missing)
{
    /* Without these sources, a throttled thread looks like one that waits, and reclaim like work. */
    const enum share delay_shares[DELAY_COUNT] = {missing & EVIDENCE_BIT(THROTTLING) ? SHARE_UNEXPLAINED
                                                                                     : SHARE_CPU_WAIT,
                                                  SHARE_MEMORY, SHARE_MEMORY, SHARE_THROTTLED};
    enum share work_share =
        missing & (EVIDENCE_BIT(SCHEDULER) | EVIDENCE_BIT(RECLAIM)) ? SHARE_UNEXPLAINED : SHARE_WORK;
    struct explanation explanation = {.given = true, .missing = missing, .evidence = evidence};
    uint64_t *share_ns = explanation.share_ns;
    uint64_t left_ns[PHASE_COUNT] = {[PHASE_COLLECTING] = lengths.pause_ns};
    uint64_t held_ns;

    /* The runtime's events say how long each phase was, and the kernel what it was spent on. */
    left_ns[PHASE_SUSPENDING] = take(&left_ns[PHASE_COLLECTING], lengths.suspend_ns);
    left_ns[PHASE_RESTARTING] = take(&left_ns[PHASE_COLLECTING], lengths.restart_ns);
    /* A late thread that slept would have been as late if the others had not waited for a CPU. */
    held_ns = evidence->late.name && evidence->late.state < THREAD_RUNNING ? evidence->late.late_ns : 0;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        for (int delay = DELAY_COUNT; delay--;) {
            uint64_t delay_ns = evidence->times.delay_ns[phase][delay];

            if (phase == PHASE_SUSPENDING && FIRST_DELAY + delay == THREAD_WAITING)
                delay_ns = min_u64(delay_ns, saturating_sub(lengths.suspend_ns, held_ns));
            share_ns[delay_shares[delay]] += take(&left_ns[phase], delay_ns);
        }
    }
    share_ns[work_share] += take(&left_ns[PHASE_COLLECTING], evidence->times.work_ns);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        share_ns[SHARE_STOPPED] += take(&left_ns[phase], evidence->times.stopped_ns[phase]);
    share_ns[SHARE_UNEXPLAINED] += left_ns[PHASE_COLLECTING];
    share_ns[SHARE_SUSPEND] = left_ns[PHASE_SUSPENDING];
    share_ns[SHARE_RESTART] = left_ns[PHASE_RESTARTING];
    explanation.cause = cause_of(share_ns, evidence);
    return explanation;
}

static void tell_quota(FILE *out, const struct evidence *evidence, uint64_t throttled_ns)
{
    fprintf(out, "throttled for %s", TIME_TEXT(throttled_ns));
    if (evidence->quota.cgroup)
        fprintf(out, " by cgroup %s, whose quota is %s in each %s", evidence->quota.cgroup,
                TIME_TEXT(evidence->quota.quota_ns), TIME_TEXT(evidence->quota.period_ns));
}

static void tell_contention(FILE *out, const struct evidence *evidence, uint64_t wait_ns)
{
    fprintf(out, "waited %s for a CPU", TIME_TEXT(wait_ns));
    if (!evidence->contender.name)
        return;
    fprintf(out, ", %u%% of it behind ", evidence_contender_percent(evidence));
    if (evidence->contender.is_self)
        fputs("threads of its own", out);
    else if (evidence->contender.pid)
        fprintf(out, "process %u (%s)", evidence->contender.pid, evidence->contender.name);
    else
        fprintf(out, "a process outside this pid namespace (%s)", evidence->contender.name);
}

static void tell_memory(FILE *out, const struct evidence *evidence)
{
    fprintf(out, "%s in reclaim and %s in major faults",
            TIME_TEXT(evidence_delay_ns(evidence, THREAD_RECLAIMING)),
            TIME_TEXT(evidence_delay_ns(evidence, THREAD_FAULTING)));
    if (evidence->memory.cgroup)
        fprintf(out, "; cgroup %s uses %s of its limit of %s", evidence->memory.cgroup,
                BYTES_TEXT(evidence->memory.usage_bytes), BYTES_TEXT(evidence->memory.limit_bytes));
    else
        fputs(", under no cgroup's limit", out);
}

static void tell_suspension(FILE *out, const struct evidence *evidence, uint64_t suspend_ns)
{
    const char *stack = evidence->late.stack;

    fprintf(out, "%s to stop the threads", TIME_TEXT(suspend_ns));
    if (!evidence->late.name)
        return;
    fprintf(out, "; thread %u (%s) was last, %s", evidence->late.tid, evidence->late.name,
            name_of(&thread_state_names, evidence->late.state));
    if (*stack)
        fprintf(out, " in %.*s", (int)strcspn(stack, "\n"), stack);
}

static void tell_unexplained(FILE *out, const struct explanation *explanation)
{
    if (explanation->share_ns[SHARE_MEMORY] > explanation->share_ns[SHARE_UNEXPLAINED])
        fprintf(out, "%s in major faults, with no sign that memory is short",
                TIME_TEXT(explanation->share_ns[SHARE_MEMORY]));
    else if (explanation->missing & ~EVIDENCE_BIT(SIGNALS))
        fputs("evidence is missing", out);
    else if (!explanation->evidence->records)
        fputs("its evidence was lost, or it began before the trace", out);
    else
        fprintf(out, "for %s no GC thread ran or was held back",
                TIME_TEXT(explanation->share_ns[SHARE_UNEXPLAINED]));
}

static void tell_other_delays(FILE *out, const struct explanation *explanation)
{
    static const enum cause causes[SHARE_COUNT] = {[SHARE_CPU_WAIT] = CAUSE_CPU_CONTENTION,
                                                   [SHARE_THROTTLED] = CAUSE_CPU_QUOTA,
                                                   [SHARE_MEMORY] = CAUSE_MEMORY_PRESSURE,
                                                   [SHARE_STOPPED] = CAUSE_STOPPED};
    uint64_t pause_ns = 0;

    for (int share = 0; share < SHARE_COUNT; share++)
        pause_ns += explanation->share_ns[share];
    for (enum share share = SHARE_CPU_WAIT; share <= SHARE_STOPPED; share++)
        if (causes[share] != explanation->cause && explanation->share_ns[share] > pause_ns / NOTABLE_DIVISOR)
            fprintf(out, "; also %s, %s", name_of(&share_words, share),
                    TIME_TEXT(explanation->share_ns[share]));
}

char *explanation_words(const struct explanation *explanation, uint64_t promoted_bytes)
{
    const uint64_t *share_ns = explanation->share_ns;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    switch (explanation->cause) {
    case CAUSE_GC_WORK:
        fprintf(out, "%s of work", TIME_TEXT(share_ns[SHARE_WORK]));
        if (promoted_bytes != UINT64_MAX)
            fprintf(out, " to promote %s", BYTES_TEXT(promoted_bytes));
        if (explanation->largest_phase_ns && explanation->largest_phase < WORK_BACKGROUND)
            fprintf(out, ", %s of it %s", TIME_TEXT(explanation->largest_phase_ns),
                    name_of(&work_words, explanation->largest_phase));
        break;
    case CAUSE_CPU_QUOTA:
        tell_quota(out, explanation->evidence, share_ns[SHARE_THROTTLED]);
        break;
    case CAUSE_CPU_CONTENTION:
        tell_contention(out, explanation->evidence, share_ns[SHARE_CPU_WAIT]);
        break;
    case CAUSE_MEMORY_PRESSURE:
        tell_memory(out, explanation->evidence);
        break;
    case CAUSE_SLOW_SUSPEND:
        tell_suspension(out, explanation->evidence, share_ns[SHARE_SUSPEND]);
        break;
    case CAUSE_STOPPED:
        fprintf(out, "the process was stopped for %s, by a signal, a debugger or its cgroup's freezer",
                TIME_TEXT(share_ns[SHARE_STOPPED]));
        break;
    default:
        tell_unexplained(out, explanation);
        break;
    }
    if (explanation->cause != CAUSE_UNEXPLAINED)
        tell_other_delays(out, explanation);
    fclose(out);
    return text;
}

const char *missing_evidence_words(enum evidence_kind kind)
{
    static const char *const words[EVIDENCE_COUNT] = {
        "this kernel refuses the programs that gather evidence, so all GC time is unexplained",
        "this kernel does not show its scheduler, so GC work and waits for a CPU are unexplained",
        "this kernel does not show CPU throttling, so all waits for a CPU are unexplained",
        "this kernel does not show reclaim, which looks like GC work, so both are unexplained",
        "this kernel does not show signals, so no late thread is named",
    };

    return words[kind];
}
