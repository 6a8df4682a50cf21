/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The pauses that are under way, and the threads that each depends on: the one that stops the others, and
 * with it the threads that have not stopped yet, and later the GC's own. */
#pragma once

#include "cgroup.bpf.h"
#include "phase_times.bpf.h"
#include "rings.bpf.h"

/* The least recently used make room, so this bounds only the threads of the pauses that are open at once. */
#define MAX_THREADS 8192

const volatile __u32 evidence_kinds; /* a bit for each enum evidence_kind */
/* While this is zero, which is nearly always, the programs on the kernel's tracepoints do nothing. */
__u32 open_pauses;
__u64 last_serial;

struct pause {
    struct pause_record record;
    struct phase_times phase_times[PHASE_COUNT];
    __u64 began_ns;
    __u64 phase_began_ns; /* from `began_ns`, like every other time in a pause */
    __u64 report_ns;
    __u64 stopped_ns;          /* in this phase, but for a stop that goes on */
    __u64 stopped_since_ns;    /* 0 if none does */
    struct task_struct *owner; /* the thread that stops the others */
    struct task_group *throttler;
    __u32 open;
    __u32 owner_id;
    __u32 process_id; /* like the owner's, as the kernel numbers it */
    __u32 pid;
    __u32 slot_index;
    __u32 stacks; /* copied in this pause */
};

struct thread {
    __u64 enrolment; /* the pause and phase that the rest is about */
    __u64 enrolled_ns;
    __u64 since_ns;
    __u64 state_ns[THREAD_STATE_COUNT];
    __u32 state;
    bool reclaiming;
    bool stacked;
    bool stopped;
    /* From when it was last seen on a CPU: see stretches.bpf.h. */
    bool has_counts;
    __u64 major_faults;
    __u64 system_ns;
    __u64 stolen_ns;
    __u64 fault_registers; /* their hash, if it was in a fault then */
    /* From when it last left a CPU. */
    struct phase_times_note note;
    __u64 run_delay_ns;
    __u64 queue_throttled_ns; /* this one outlasts the enrolment */
    struct task_struct *ousted_by;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32); /* the target's slot */
    __type(value, struct pause);
} pauses SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);   /* process id, as the kernel numbers it */
    __type(value, __u32); /* slot */
} pausers SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_THREADS);
    __type(key, __u32); /* thread id, as the kernel numbers it */
    __type(value, struct thread);
} threads SEC(".maps");

static __always_inline bool has_evidence(const enum evidence_kind kind)
{
    return evidence_kinds >> kind & 1;
}

/* The open pause of the task's process, or NULL. */
static __always_inline struct pause *pause_of(struct task_struct *task)
{
    __u32 process_id = task->tgid;
    const __u32 *slot = process_id ? bpf_map_lookup_elem(&pausers, &process_id) : NULL;
    struct pause *pause = slot ? bpf_map_lookup_elem(&pauses, slot) : NULL;

    return pause && pause->open ? pause : NULL;
}

static __always_inline struct event_origin origin_of(const struct pause *pause)
{
    __u32 slot_index = pause->slot_index;

    return (struct event_origin){bpf_map_lookup_elem(&slots, &slot_index), slot_index, pause->pid};
}

static __always_inline __u64 pause_clock_ns(const struct pause *pause)
{
    return saturating_sub(bpf_ktime_get_ns(), pause->began_ns);
}

static __always_inline __u64 enrolment_in(const struct pause *pause)
{
    return pause->record.serial * 4 + pause->record.phase;
}

/* That of the thread's own phase, so that a change that comes too late for it harms no other. */
static __always_inline struct phase_times *phase_times_of(struct pause *pause, const struct thread *thread)
{
    __u64 phase = thread->enrolment % 4;

    barrier_var(phase);
    return &pause->phase_times[phase < PHASE_COUNT ? phase : 0];
}

/* The thread, if the pause's present phase depends on it. */
static __always_inline struct thread *thread_in(const struct pause *pause, __u32 id)
{
    struct thread *thread = bpf_map_lookup_elem(&threads, &id);

    return thread && thread->enrolment == enrolment_in(pause) ? thread : NULL;
}

/* Makes the phase depend on the thread, which starts as sleeping. */
static __always_inline struct thread *thread_enrol(const struct pause *pause, __u32 id, __u64 since_ns)
{
    static const struct thread unknown;
    struct thread *thread = bpf_map_lookup_elem(&threads, &id);

    if (!thread && !bpf_map_update_elem(&threads, &id, &unknown, BPF_ANY))
        thread = bpf_map_lookup_elem(&threads, &id);
    if (thread)
        *thread = (struct thread){.enrolment = enrolment_in(pause),
                                  .enrolled_ns = since_ns,
                                  .since_ns = since_ns,
                                  .queue_throttled_ns = thread->queue_throttled_ns};
    return thread;
}

__noinline int thread_move(struct pause *pause, struct thread *thread, __u32 state, __u64 at_ns)
{
    __u32 was;

    if (!pause || !thread)
        return 0;
    was = __sync_lock_test_and_set(&thread->state, state);
    if (was < THREAD_STATE_COUNT)
        thread->state_ns[was] += saturating_sub(at_ns, thread->since_ns);
    thread->since_ns = greatest(at_ns, thread->since_ns);
    return phase_times_move(phase_times_of(pause, thread), was, state, at_ns);
}

static __always_inline __u32 state_on_cpu(const struct thread *thread)
{
    return thread->reclaiming ? THREAD_RECLAIMING : THREAD_RUNNING;
}

static __always_inline __u32 state_asleep(const struct thread *thread, struct task_struct *task)
{
    if (thread->reclaiming)
        return THREAD_RECLAIMING;
    if (!(task->__state & TASK_UNINTERRUPTIBLE))
        return THREAD_SLEEPING;
    return BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) && !task_is_in_system_call(task) ? THREAD_FAULTING
                                                                                           : THREAD_BLOCKED;
}

/* A stop lasts from the first of the threads to stop until the first goes on. */
static __always_inline void thread_note_stop(struct pause *pause, struct thread *thread, __u64 since_ns)
{
    thread->stopped = true;
    if (!pause->stopped_since_ns)
        pause->stopped_since_ns = since_ns;
}

/* Records that the task is off its CPU. `runnable`: it wants one. */
static __always_inline void thread_leave(struct pause *pause, struct thread *thread, struct task_struct *task,
                                         bool runnable, __u64 now_ns)
{
    __u32 state = runnable ? THREAD_WAITING : state_asleep(thread, task);

    /* A queue can be throttled just as its last task goes to sleep. */
    if (has_evidence(EVIDENCE_THROTTLING) && !task->__state && task_is_throttled(task)) {
        state = THREAD_THROTTLED;
        pause->throttler = throttling_group(task) ?: pause->throttler;
    }
    thread_move(pause, thread, state, now_ns);
    thread->run_delay_ns = task->sched_info.run_delay;
    if (state < FIRST_DELAY)
        phase_times_note(phase_times_of(pause, thread), now_ns, &thread->note);
}
