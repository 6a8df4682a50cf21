/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Opens and closes pauses as the probe library tells of them, and reports their sums.
 *
 * Nothing here calls a global function. Older kernels verify those even where they cannot be reached, and
 * this code must fall away whole where the kernel refuses it. */
#pragma once

#include "stretches.bpf.h"

static __noinline void sum_phase(struct pause *pause, __u64 now_ns)
{
    __u64 phase = pause->record.phase;
    __u32 present;

    barrier_var(phase);
    if (phase >= PHASE_COUNT)
        return;
    present = highest_state(pause->phase_times[phase].counts);
    pause->record.phase_ns[phase] = saturating_sub(now_ns, pause->phase_began_ns);
    pause->record.stopped_ns[phase] =
        pause->stopped_ns + (pause->stopped_since_ns ? saturating_sub(now_ns, pause->stopped_since_ns) : 0);
    for (__u32 state = 0; state < THREAD_STATE_COUNT; state++)
        pause->record.state_ns[phase][state] =
            phase_times_sum_ns(&pause->phase_times[phase], present, state, now_ns);
}

static __always_inline bool lacked_memory(const struct pause_record *record)
{
    __u64 any = 0;

    for (int phase = 0; phase < PHASE_COUNT; phase++)
        any |= record->state_ns[phase][THREAD_FAULTING] | record->state_ns[phase][THREAD_RECLAIMING];
    return any != 0;
}

static __always_inline void read_limits(const struct pause *pause, struct pause_limits *limits)
{
    limits->quota_ns = limits->memory_limit_pages = 0;
    limits->quota_cgroup.size = limits->memory_cgroup.size = 0;
    if (has_evidence(EVIDENCE_THROTTLING) && pause->throttler)
        read_quota(pause->throttler, limits);
    if (has_evidence(EVIDENCE_RECLAIM) && lacked_memory(&pause->record))
        read_memory_limit(pause->owner, limits);
}

static __always_inline void send_record(const struct pause *pause, const struct event_origin *origin,
                                        __u64 target_time_ns, const bool with_limits)
{
    struct ring_header *header = ring_reserve(
        RING_GC, origin, RING_PAUSE, sizeof(pause->record) + (with_limits ? sizeof(struct pause_limits) : 0));
    struct pause_record *record;

    if (!header)
        return;
    record = (struct pause_record *)(header + 1);
    bpf_probe_read_kernel(record, sizeof(*record), &pause->record);
    record->time_ns = target_time_ns;
    if (with_limits)
        read_limits(pause, (struct pause_limits *)(record + 1));
    ring_submit(RING_GC, origin, header);
}

/* If the ring has no room, the analysis finds the pause without evidence, and counts it. */
static __noinline void pause_report(struct pause *pause, __u64 target_time_ns)
{
    struct event_origin origin = origin_of(pause);

    if (!origin.slot)
        return;
    sum_phase(pause, pause_clock_ns(pause));
    if (pause->throttler || lacked_memory(&pause->record))
        send_record(pause, &origin, target_time_ns, true);
    else
        send_record(pause, &origin, target_time_ns, false);
}

static __always_inline void begin_phase(struct pause *pause, const enum pause_phase phase)
{
    __u64 now_ns = pause_clock_ns(pause);
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = phase == PHASE_RESTARTING ? thread_in(pause, pause->owner_id) : NULL;

    if (thread)
        stretch_end(pause, thread, task, now_ns);
    if (phase != PHASE_SUSPENDING)
        sum_phase(pause, now_ns);
    phase_times_begin(&pause->phase_times[phase], now_ns);
    pause->phase_began_ns = now_ns;
    pause->record.phase = phase;
    pause->stopped_ns = pause->stopped_since_ns = 0;
    thread = thread_enrol(pause, pause->owner_id, now_ns);
    if (!thread)
        return;
    thread->state = THREAD_RUNNING;
    if (phase == PHASE_COLLECTING)
        stretch_begin(thread, task, false);
}

static __always_inline void set_open(struct pause *pause, __u32 open)
{
    __sync_fetch_and_add(&open_pauses, open - __sync_lock_test_and_set(&pause->open, open));
}

/* Only the target's own threads show the kernel's number for it. */
static __always_inline struct pause *pause_of_own_process(__u32 slot_index)
{
    struct pause *pause = bpf_map_lookup_elem(&pauses, &slot_index);

    if (pause && !pause->process_id) {
        pause->process_id = bpf_get_current_pid_tgid() >> 32;
        bpf_map_update_elem(&pausers, &pause->process_id, &slot_index, BPF_ANY);
    }
    return pause;
}

static __always_inline void begin_pause(struct pause *pause, const struct batch_boundary *boundary)
{
    __u64 ids = bpf_get_current_pid_tgid();

    __builtin_memset(&pause->record, 0, sizeof(pause->record));
    pause->record.serial = __sync_fetch_and_add(&last_serial, 1) + 1;
    pause->record.began_ns = boundary->time_ns;
    pause->record.tid = boundary->tid;
    pause->began_ns = bpf_ktime_get_ns();
    pause->report_ns = ONGOING_NS;
    pause->owner = (struct task_struct *)bpf_get_current_task();
    pause->owner_id = (__u32)ids;
    pause->throttler = NULL;
    pause->stacks = 0;
    begin_phase(pause, PHASE_SUSPENDING);
    set_open(pause, true);
}

/* A thread announces its suspension before it has the right to make it. So of several, the pause is that of
 * the last to announce, or of the one that turns out to have stopped the others. */
static __noinline void pause_take_boundary(__u32 slot_index, __u32 pid, const struct batch_boundary *boundary)
{
    struct pause *pause = pause_of_own_process(slot_index);
    bool owned;

    if (!pause)
        return;
    pause->slot_index = slot_index;
    pause->pid = pid;
    owned = pause->open && pause->owner_id == (__u32)bpf_get_current_pid_tgid();
    switch (boundary->boundary) {
    case BOUNDARY_SUSPENDING:
        if (!pause->open || pause->record.phase != PHASE_COLLECTING || owned)
            begin_pause(pause, boundary);
        break;
    case BOUNDARY_SUSPENDED:
        if (!owned)
            begin_pause(pause, boundary);
        begin_phase(pause, PHASE_COLLECTING);
        break;
    case BOUNDARY_RESTARTING:
        if (owned)
            begin_phase(pause, PHASE_RESTARTING);
        break;
    case BOUNDARY_NEXT_GC: /* on any of the GC's threads */
    case BOUNDARY_RESTARTED:
        if (owned || (pause->open && boundary->boundary == BOUNDARY_NEXT_GC))
            pause_report(pause, boundary->time_ns);
        if (owned && boundary->boundary == BOUNDARY_RESTARTED)
            set_open(pause, false);
        break;
    default:
        break;
    }
}

/* The freezer of cgroup v1 takes a sleeping thread as it lies, so no switch shows that. */
static __always_inline void find_unseen_stop(struct pause *pause)
{
    struct thread *thread = has_evidence(EVIDENCE_SCHEDULER) ? thread_in(pause, pause->owner_id) : NULL;

    if (thread && thread->state < THREAD_RUNNING && task_is_stopped(pause->owner))
        thread_note_stop(pause, thread, thread->since_ns);
}

/* Attached to nothing: the loader runs it. */
SEC("raw_tp")
int on_request(const struct pause_request *request)
{
    __u32 slot_index = request->slot;
    struct pause *pause = bpf_map_lookup_elem(&pauses, &slot_index);
    const __u32 *known = pause ? bpf_map_lookup_elem(&pausers, &pause->process_id) : NULL;

    if (pause && pause->open)
        find_unseen_stop(pause);
    if (pause && request->forget) {
        set_open(pause, false);
        if (known && *known == slot_index)
            bpf_map_delete_elem(&pausers, &pause->process_id);
        pause->process_id = 0;
    } else if (pause && pause->open && pause_clock_ns(pause) >= pause->report_ns) {
        pause->report_ns = 2 * pause_clock_ns(pause);
        pause_report(pause, 0);
    }
    return 0;
}
