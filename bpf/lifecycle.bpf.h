/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells the loader of .NET processes that start, and of targets that the kernel kills for want of memory. */
#pragma once

#include <linux/ptrace.h>

#include "pause.bpf.h"

#include <bpf/bpf_tracing.h>
#include <bpf/usdt.bpf.h>

#define REMEMBERED_NOTICES 1024

__u64 lost_notices;
/* Notices have no budget, so each run of a program gets one of each kind, however often it asks. */
static __u64 last_notices[REMEMBERED_NOTICES][2];

static __always_inline void notify(const enum ring_kind kind, struct task_struct *task, __u64 token)
{
    __u32 pid = process_id_in(task, self.pid_namespace);
    struct ring_header notice = {.kind = kind, .pid = pid, .size = sizeof(notice)};
    __u64 run = BPF_CORE_READ(task, group_leader, start_time) + BPF_CORE_READ(task, self_exec_id);
    __u64 *last = &last_notices[pid % REMEMBERED_NOTICES][kind == RING_STARTED];

    notice.token = token;
    if (!pid || *last == run)
        return;
    *last = run;
    if (bpf_ringbuf_output(&gc_ring, &notice, sizeof(notice), BPF_RB_FORCE_WAKEUP))
        __sync_fetch_and_add(&lost_notices, 1);
}

SEC("usdt")
int BPF_USDT(on_announce, __u64 token)
{
    notify(RING_ANNOUNCED, bpf_get_current_task_btf(), token);
    return 0;
}

/* Every runtime names its finalizer thread once, early, when its diagnostics socket is already there. */
SEC("tp_btf/task_rename")
int BPF_PROG(on_rename, struct task_struct *task, const char *name)
{
    static const char finalizer[] = ".NET Finalizer";
    char given[sizeof(finalizer)];

    if (bpf_probe_read_kernel(given, sizeof(given), name))
        return 0;
    for (__u32 i = 0; i < sizeof(finalizer); i++)
        if (given[i] != finalizer[i])
            return 0;
    notify(RING_STARTED, task, 0);
    return 0;
}

/* Newer kernels give the task. Older ones give its id in the initial pid namespace, by which a loader in
 * another knows only the targets of a trace that gathers evidence. */
SEC("raw_tp/mark_victim")
int BPF_PROG(on_oom_kill, __u64 victim)
{
    __u32 pid =
        victim >> 32 ? process_id_in((struct task_struct *)victim, self.pid_namespace) : (__u32)victim;
    const __u32 *index = victim >> 32 || self.pid_namespace == INITIAL_PID_NAMESPACE
                             ? bpf_map_lookup_elem(&targets, &pid)
                             : bpf_map_lookup_elem(&pausers, &pid);
    struct target_slot *slot = index ? bpf_map_lookup_elem(&slots, index) : NULL;

    if (!slot || (slot->mark_flags & SLOT_OOM_KILLED))
        return 0;
    /* The task that needed the memory is under the cgroup that was full, like the victim. */
    slot->kill_limit_pages =
        full_memory_limit_pages(victim >> 32 ? (struct task_struct *)victim : (void *)bpf_get_current_task());
    slot->mark_flags |= SLOT_OOM_KILLED;
    return 0;
}
