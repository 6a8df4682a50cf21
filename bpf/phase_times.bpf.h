/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Shares one phase of a pause out among the states of its threads. An instant belongs to a delay if any
 * thread is in it, since the others wait for that one at their next join, spinning or not.
 *
 * Threads change state on many CPUs at once, and these programs may take no lock. So one atomic word counts
 * the threads in each state, and whoever changes the highest state adds the time to the old one's sum and
 * subtracts it from the new one's. The order of those additions does not matter. */
#pragma once

#include <stdbool.h>

#include "gctrace/evidence.h"

#ifdef __bpf__
#include <bpf/bpf_helpers.h>
#else /* for its unit test */
#include <sys/cdefs.h>
#define __noinline static /* NOLINT(bugprone-reserved-identifier): libbpf's name */
#endif

#define COUNT_BITS 12

/* Times count from the start of the pause. */
struct phase_times {
    __u64 counts;
    __u64 changed_ns; /* when the highest state last changed */
    __u64 delayed_ns; /* when a delay last ended */
    __u64 sums_ns[THREAD_STATE_COUNT];
};

static __always_inline __u64 least(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

static __always_inline __u64 greatest(__u64 a, __u64 b)
{
    return a > b ? a : b;
}

static __always_inline __u64 saturating_sub(__u64 a, __u64 b)
{
    return a > b ? a - b : 0;
}

/* Sleeping and blocked threads are not counted. */
static __always_inline __u64 weight_of(__u32 state)
{
    return state >= THREAD_RUNNING ? 1ULL << (state - THREAD_RUNNING) * COUNT_BITS : 0;
}

static __always_inline __u32 highest_state(__u64 counts)
{
    for (__u32 state = THREAD_STATE_COUNT - 1; state >= THREAD_RUNNING; state--)
        if (counts >= weight_of(state))
            return state;
    return THREAD_SLEEPING;
}

/* The phase starts with one thread, which runs. */
static __always_inline void phase_times_begin(struct phase_times *times, __u64 now_ns)
{
    *times = (struct phase_times){.counts = weight_of(THREAD_RUNNING), .changed_ns = now_ns};
    times->sums_ns[THREAD_RUNNING] = -now_ns;
}

/* `at_ns` may lie in the past, but has effect only from the last change on. */
__noinline int phase_times_move(struct phase_times *times, __u32 from, __u32 to, __u64 at_ns)
{
    __u64 change = weight_of(to) - weight_of(from);
    __u64 counts;

    if (!times)
        return 0;
    counts = __sync_fetch_and_add(&times->counts, change);
    from = highest_state(counts);
    to = highest_state(counts + change);
    if (from == to)
        return 0;
    times->changed_ns = at_ns = greatest(at_ns, times->changed_ns);
    if (from >= FIRST_DELAY)
        times->delayed_ns = at_ns;
    __sync_fetch_and_add(&times->sums_ns[from], at_ns);
    __sync_fetch_and_add(&times->sums_ns[to], -at_ns);
    return 0;
}

/* `present` is the highest state. A sum that is read in the middle of a change can be out of range. */
static __always_inline __u64 phase_times_sum_ns(const struct phase_times *times, __u32 present, __u32 state,
                                                __u64 now_ns)
{
    __u64 sum_ns = times->sums_ns[state] + (state == present ? now_ns : 0);

    return sum_ns <= now_ns ? sum_ns : 0;
}

/* What the times were when a thread went to sleep. */
struct phase_times_note {
    __u64 delays_ns;
    __u64 sleeping_ns;
};

__noinline int phase_times_note(const struct phase_times *times, __u64 now_ns, struct phase_times_note *note)
{
    __u32 present;

    if (!times || !note)
        return 0;
    present = highest_state(times->counts);
    *note =
        (struct phase_times_note){.sleeping_ns = phase_times_sum_ns(times, present, THREAD_SLEEPING, now_ns)};
    for (__u32 state = FIRST_DELAY; state < THREAD_STATE_COUNT; state++)
        note->delays_ns += phase_times_sum_ns(times, present, state, now_ns);
    return 0;
}

static __always_inline void phase_times_transfer(struct phase_times *times, const __u32 from, const __u32 to,
                                                 __u64 time_ns)
{
    __sync_fetch_and_add(&times->sums_ns[from], -time_ns);
    __sync_fetch_and_add(&times->sums_ns[to], time_ns);
}

/* For a thread that was taken to be running up to now, but was in page faults and without its CPU for that
 * long. The time is moved only so far as no delay has covered it. */
static __always_inline void phase_times_add_delays(struct phase_times *times, __u64 fault_ns, __u64 waited_ns,
                                                   __u64 now_ns)
{
    __u64 free_ns = saturating_sub(now_ns, times->changed_ns);

    if (!(fault_ns + waited_ns) || highest_state(times->counts) != THREAD_RUNNING)
        return;
    fault_ns = least(fault_ns, free_ns);
    waited_ns = least(waited_ns, free_ns - fault_ns);
    phase_times_transfer(times, THREAD_RUNNING, THREAD_FAULTING, fault_ns);
    phase_times_transfer(times, THREAD_RUNNING, THREAD_WAITING, waited_ns);
    times->changed_ns += fault_ns + waited_ns;
}

/* For a thread that was taken to be asleep since `note`, but was throttled and then waited, up to now. That
 * time is added only so far as no other delay can have covered it. */
static __always_inline void phase_times_amend(struct phase_times *times, const struct phase_times_note *note,
                                              __u64 throttled_ns, __u64 waited_ns, __u64 now_ns)
{
    struct phase_times_note current = {0};
    __u64 length_ns = throttled_ns + waited_ns;
    __u64 free_ns =
        highest_state(times->counts) >= FIRST_DELAY ? 0 : saturating_sub(now_ns, times->delayed_ns);
    __u64 news_ns;

    phase_times_note(times, now_ns, &current);
    news_ns = greatest(least(length_ns, free_ns),
                       saturating_sub(length_ns, saturating_sub(current.delays_ns, note->delays_ns)));
    waited_ns = least(waited_ns, news_ns);
    phase_times_transfer(times, THREAD_SLEEPING, THREAD_RUNNING,
                         least(news_ns, saturating_sub(current.sleeping_ns, note->sleeping_ns)));
    phase_times_transfer(times, THREAD_RUNNING, THREAD_WAITING, waited_ns);
    phase_times_transfer(times, THREAD_RUNNING, THREAD_THROTTLED, news_ns - waited_ns);
    times->delayed_ns = now_ns;
}
