/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows a pause's threads on and off the CPUs, and through reclaim and the page cache's readahead.
 *
 * The question is what each thread was doing at each instant of a pause: running, asleep, waiting for a CPU,
 * throttled by a quota, in reclaim or in a major fault. phase_times.bpf.h sums those states over the threads.
 * A thread that sleeps and is woken goes through this:
 *
 *     switch out        wake-up                          switch in
 *         |---- asleep ----|--- throttled ---|--- waiting ---|---- running
 *
 * Only the two ends are seen. Every context switch on the machine pays for the sched_switch tracepoint, and a
 * second one for wake-ups would nearly double that. So the middle is worked out at the switch in, backwards,
 * from stamps that the scheduler keeps anyway.
 *
 * When did it want a CPU? The kernel stamps sched_info.last_queued when a task enters a run queue, and adds
 * the wait to run_delay when the task gets the CPU or leaves for another queue (sched_info_enqueue,
 * sched_info_arrive and sched_info_dequeue in kernel/sched/stats.h). The tracepoint fires before
 * context_switch, in which the arrival is counted (__schedule in kernel/sched/core.c). So the stamp is still
 * there to read, and whatever run_delay has gained since the switch out was spent in other CPUs' queues.
 *
 * Was it throttled? Older kernels take a cgroup's whole queue off the CPU, so a thread can wake into a
 * throttle that no switch of its own shows. Newer ones throttle task by task, and mark each in
 * task_struct.throttled. Both stamp a throttle's start in throttled_clock_pelt, and add its length to
 * throttled_clock_pelt_time at its end (tg_throttle_down and tg_unthrottle_up in kernel/sched/fair.c). A rise
 * in that sum reveals a throttle, and the quota's period timer says when it ended. cgroup.bpf.h has the
 * accessors.
 *
 * The rest of the wait was for the CPU itself, and cpu_contenders.bpf.h says who had that. A thread that is
 * switched out while it can still run is simpler: its wait begins at that switch.
 *
 * Which threads count? The one that stops the others fires a USDT probe at each phase of the pause. Those
 * that are late to stop are known by the signals that the runtime keeps sending them (late.bpf.h). The GC's
 * own are known by the names that the runtime gives them (gc_heap::create_gc_thread in
 * src/coreclr/gc/gc.cpp). */
#pragma once

#include "cpu_contenders.bpf.h"
#include "stretches.bpf.h"

#include <bpf/bpf_tracing.h>

/* Up to this, a wait after a wake-up is what the switch itself takes. */
#define SWITCH_NS 50000

static __always_inline bool is_named(struct task_struct *task, const char *name, const __u32 size)
{
    for (__u32 i = 0; i < size; i++)
        if (task->comm[i] != name[i])
            return false;
    return true;
}

#define IS_NAMED(task, name) is_named(task, name, sizeof(name))

/* The GC's own threads are enrolled when they are first seen. */
static __always_inline struct thread *thread_of(const struct pause *pause, struct task_struct *task)
{
    struct thread *thread = thread_in(pause, task->pid);

    if (thread || pause->record.phase != PHASE_COLLECTING ||
        !(IS_NAMED(task, ".NET Server GC") || IS_NAMED(task, ".NET BGC")))
        return thread;
    return thread_enrol(pause, task->pid, pause->phase_began_ns);
}

/* What a thread went through between wanting a CPU and getting it. */
struct wait {
    __u64 began_ns;
    __u64 throttled_ns; /* when a throttle began, and when it ended; both `began_ns` if there was none */
    __u64 released_ns;
    __u64 queued_ns; /* when it came to this CPU's queue */
    __u64 now_ns;
    struct task_struct *ousted_by;
};

/* A throttle ends with its period, or sooner if another CPU hands back quota. These times can be from before
 * the pause. */
static __always_inline __s64 release_ns(const struct pause *pause, struct task_group *group, __s64 began_ns,
                                        __s64 latest_ns)
{
    __s64 refilled_ns = (__s64)(quota_refilled_ns(group) - pause->began_ns);

    return refilled_ns > began_ns && refilled_ns < latest_ns ? refilled_ns : latest_ns;
}

/* Finds a throttle that no switch of the thread has shown. Where whole queues are throttled, it can wake into
 * one, or be waiting in it when that happens. Elsewhere it can have been throttled before the pause. */
static __always_inline void find_unseen_throttle(struct pause *pause, struct thread *thread,
                                                 struct task_struct *task, struct wait *wait)
{
    __u64 total_ns = queue_throttled_ns(task);
    __u64 news_ns = least(total_ns - thread->queue_throttled_ns, total_ns);
    /* Each thread of Server GC is called for when the GC starts. */
    bool is_due =
        !throttles_queues() && thread->since_ns == thread->enrolled_ns && IS_NAMED(task, ".NET Server GC");
    __s64 wanted_ns = (__s64)(is_due ? thread->since_ns : wait->began_ns);
    struct task_group *group;
    __u64 age_ns;
    __s64 began_ns;
    __s64 ended_ns;

    thread->queue_throttled_ns = total_ns;
    if (!news_ns || thread->state == THREAD_THROTTLED || !(throttles_queues() || is_due) ||
        !(group = last_throttling_group(task)))
        return;
    age_ns = queue_throttle_age_ns(task);
    began_ns = (__s64)(wait->now_ns - age_ns);
    ended_ns = release_ns(pause, group, began_ns, began_ns + (__s64)least(news_ns, age_ns));
    if (ended_ns <= wanted_ns)
        return;
    wait->throttled_ns = began_ns > wanted_ns && !is_due ? began_ns : wanted_ns;
    wait->released_ns = ended_ns;
    pause->throttler = group;
}

__noinline int thread_resume(struct pause *pause, struct thread *thread, const struct wait *wait)
{
    __u64 throttled_ns;
    __u64 waited_ns = 0;

    if (!pause || !thread || !wait)
        return 0;
    throttled_ns = wait->released_ns - wait->throttled_ns;
    if (thread->state == THREAD_WAITING || wait->now_ns > wait->released_ns + SWITCH_NS) {
        struct task_struct *contender = wait->ousted_by;
        __u64 elsewhere_ns = saturating_sub(wait->queued_ns, wait->released_ns);

        contenders_charge(pause, &(struct turn){0, contender, BPF_CORE_READ(contender, tgid)}, elsewhere_ns);
        waited_ns =
            elsewhere_ns + contenders_charge_cpu(pause, wait->now_ns - wait->released_ns - elsewhere_ns);
    }
    if (thread->state >= FIRST_DELAY) {
        if (throttled_ns)
            thread_move(pause, thread, THREAD_THROTTLED, wait->throttled_ns);
        if (waited_ns)
            thread_move(pause, thread, THREAD_WAITING, wait->now_ns - waited_ns);
        return thread_move(pause, thread, state_on_cpu(thread), wait->now_ns);
    }
    thread->since_ns += throttled_ns + waited_ns;
    thread->state_ns[THREAD_THROTTLED] += throttled_ns;
    thread->state_ns[THREAD_WAITING] += waited_ns;
    thread_move(pause, thread, state_on_cpu(thread), wait->now_ns);
    if (throttled_ns + waited_ns > SWITCH_NS)
        phase_times_amend(phase_times_of(pause, thread), &thread->note, throttled_ns, waited_ns,
                          wait->now_ns);
    return 0;
}

static __noinline void switch_in(struct task_struct *task, __u64 clock_ns)
{
    struct pause *pause = pause_of(task);
    struct thread *thread = pause ? thread_of(pause, task) : NULL;
    struct wait wait = {0};

    if (!thread)
        return;
    wait.now_ns = greatest(saturating_sub(clock_ns, pause->began_ns), thread->since_ns);
    wait.began_ns = wait.queued_ns = saturating_sub(wait.now_ns, task_queued_ns(task));
    if (thread->run_delay_ns)
        wait.began_ns = saturating_sub(wait.began_ns, task->sched_info.run_delay - thread->run_delay_ns);
    if (thread->state == THREAD_WAITING || thread->state == THREAD_THROTTLED ||
        wait.began_ns < thread->since_ns)
        wait.began_ns = thread->since_ns;
    wait.throttled_ns = wait.released_ns = wait.began_ns;
    wait.ousted_by = thread->state == THREAD_WAITING ? thread->ousted_by : NULL;
    if (has_evidence(EVIDENCE_THROTTLING) && thread->state == THREAD_THROTTLED)
        wait.released_ns = release_ns(pause, pause->throttler, (__s64)wait.began_ns, (__s64)wait.now_ns);
    if (has_evidence(EVIDENCE_THROTTLING))
        find_unseen_throttle(pause, thread, task, &wait);
    stretch_begin(thread, task, thread->reclaiming || thread->state == THREAD_FAULTING);
    if (thread->stopped) {
        __u64 since_ns = __sync_lock_test_and_set(&pause->stopped_since_ns, 0);

        pause->stopped_ns += since_ns ? saturating_sub(wait.now_ns, since_ns) : 0;
        thread->stopped = false;
    }
    thread_resume(pause, thread, &wait);
}

static __noinline void switch_out(struct task_struct *task, bool preempted, struct task_struct *next,
                                  __u64 clock_ns)
{
    struct pause *pause = pause_of(task);
    struct thread *thread = pause ? thread_of(pause, task) : NULL;
    __u64 now_ns;

    if (!thread)
        return;
    now_ns = saturating_sub(clock_ns, pause->began_ns);
    thread->ousted_by = next;
    if (!preempted && task_is_stopped(task))
        thread_note_stop(pause, thread, now_ns);
    stretch_end(pause, thread, task, now_ns);
    thread_leave(pause, thread, task, preempted || !task->__state, now_ns);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
    __u64 clock_ns;

    if (!open_pauses)
        return 0;
    clock_ns = bpf_ktime_get_ns();
    log_turn(previous, clock_ns);
    switch_out(previous, preempted, next, clock_ns);
    switch_in(next, clock_ns);
    return 0;
}

enum paging {
    RECLAIM_BEGINS,
    RECLAIM_ENDS,
    PAGE_CACHED
};

static __always_inline int note_paging(enum paging what)
{
    struct task_struct *task = open_pauses ? bpf_get_current_task_btf() : NULL;
    struct pause *pause = task ? pause_of(task) : NULL;
    struct thread *thread = pause ? thread_of(pause, task) : NULL;
    __u64 now_ns = thread ? pause_clock_ns(pause) : 0;

    if (!thread || (what == PAGE_CACHED && stretch_is_young_fault(thread, task, now_ns)))
        return 0;
    stretch_end(pause, thread, task, now_ns);
    stretch_begin(thread, task, true);
    if (what != PAGE_CACHED)
        thread->reclaiming = what == RECLAIM_BEGINS;
    thread_move(pause, thread, state_on_cpu(thread), now_ns);
    return 0;
}

/* The loader attaches each of these two both for a cgroup's reclaim and for the machine's. */
SEC("raw_tp")
int on_reclaim_begin(void *context)
{
    return note_paging(RECLAIM_BEGINS);
}

SEC("raw_tp")
int on_reclaim_end(void *context)
{
    return note_paging(RECLAIM_ENDS);
}

SEC("tp_btf/mm_filemap_add_to_page_cache")
int on_page_cached(void *context)
{
    return note_paging(PAGE_CACHED);
}
