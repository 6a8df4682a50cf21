/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Accessors for the kernel's tasks. Differences between kernel layouts stay in this file. */
#pragma once

#include <stdbool.h>

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The number of its inode, which has been fixed since 98f842e675f9 (Linux 3.8). */
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define MAX_PID_NAMESPACE_DEPTH 32
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
/* How the freezer of cgroup v1 marks a task: by its state since f5d39b020809 (Linux 6.1), by a flag before.
 */
#define TASK_FROZEN 0x8000
#define PF_FROZEN 0x10000
/* On both architectures the saved registers start with this many of the general ones. */
#define COMPARED_REGISTERS 15

static __always_inline struct upid *id_at_level(struct pid *pid, __u64 level)
{
    return (struct upid *)((char *)pid + bpf_core_field_offset(pid->numbers) +
                           level * bpf_core_type_size(struct upid));
}

/* The task's process id as seen from a pid namespace, or 0 if it cannot be seen from there. */
static __always_inline __u32 process_id_in(struct task_struct *task, __u32 namespace_inode)
{
    struct pid *pid;
    __u32 depth;

    if (namespace_inode == INITIAL_PID_NAMESPACE)
        return BPF_CORE_READ(task, tgid);
    pid = BPF_CORE_READ(task, group_leader, thread_pid);
    depth = BPF_CORE_READ(pid, level);
    for (__u64 level = 0; level <= MAX_PID_NAMESPACE_DEPTH && level <= depth; level++) {
        struct upid *number = id_at_level(pid, level);

        if (BPF_CORE_READ(number, ns, ns.inum) == namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}

static __always_inline __u32 current_process_id_in(__u32 namespace_inode)
{
    return namespace_inode == INITIAL_PID_NAMESPACE
               ? bpf_get_current_pid_tgid() >> 32
               : process_id_in(bpf_get_current_task_btf(), namespace_inode);
}

/* The thread's id as it sees it itself. */
static __always_inline __u32 own_thread_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *number = id_at_level(pid, BPF_CORE_READ(pid, level));

    return BPF_CORE_READ(number, nr);
}

/* False for a task that has entered the kernel by a fault or an interrupt. */
static __always_inline bool task_is_in_system_call(struct task_struct *task)
{
    void *registers = (void *)bpf_task_pt_regs(task);

#ifdef __TARGET_ARCH_x86
    return (long)BPF_CORE_READ((struct pt_regs___x86_entry *)registers, orig_ax) >= 0;
#else
    return BPF_CORE_READ((struct pt_regs___arm64_entry *)registers, syscallno) >= 0;
#endif
}

struct system_call {
    __u64 arguments[4];
    __u64 result;
    __u64 ip;
    __u64 sp;
    __u64 fp;
    __u64 link;
};

/* For a thread that has hit a uprobe just before a system call, or just after it. On arm64 the result
 * replaces the first argument, of which the kernel keeps a copy that a uprobe's trap leaves alone. */
static __always_inline struct system_call system_call_of(struct task_struct *task, bool is_over)
{
#ifdef __TARGET_ARCH_x86
    const struct pt_regs___x86_entry *saved = (void *)bpf_task_pt_regs(task);

    return (struct system_call){
        {saved->di, saved->si, saved->dx, saved->r10}, saved->ax, saved->ip, saved->sp, saved->bp, 0};
#else
    const struct pt_regs___arm64_entry *saved = (void *)bpf_task_pt_regs(task);
    __u64 result = saved->regs[0];
    __u64 first = saved->orig_x0;

    return (struct system_call){{is_over ? first : result, saved->regs[1], saved->regs[2], saved->regs[3]},
                                result,
                                saved->pc,
                                saved->sp,
                                saved->regs[29],
                                saved->regs[30]};
#endif
}

/* By a signal, a debugger or either version's freezer. */
static __always_inline bool task_is_stopped(struct task_struct *task)
{
    return (BPF_CORE_READ(task, __state) & (TASK_STOPPED_OR_TRACED | TASK_FROZEN)) ||
           (BPF_CORE_READ(task, flags) & PF_FROZEN) || BPF_CORE_READ_BITFIELD_PROBED(task, frozen);
}

/* Never 0. It stays the same for as long as the task stays in the kernel, and changes once it does any work.
 */
static __always_inline __u64 task_registers_hash(struct task_struct *task)
{
    const __u64 *registers = (const __u64 *)bpf_task_pt_regs(task);
    __u64 hash = 0;

    for (int i = 0; i < COMPARED_REGISTERS; i++) {
        __u64 value;

        bpf_probe_read_kernel(&value, sizeof(value), registers + i);
        hash = hash * 31 + value;
    }
    return hash | 1ULL << 63;
}

/* For a task that is being switched in: how long it has been in this CPU's queue. Its `run_delay` has its
 * waits in other queues, but not this one yet. */
static __always_inline __u64 task_queued_ns(struct task_struct *task)
{
    __u64 queued_ns = task->sched_info.last_queued;
    __u64 clock_ns = task->se.cfs_rq->rq->clock;

    return queued_ns && clock_ns > queued_ns ? clock_ns - queued_ns : 0;
}

/* All the time that the task's CPU has lost to the hypervisor and to interrupts, so far as the kernel keeps
 * count. */
static __always_inline __u64 cpu_stolen_ns(struct task_struct *task)
{
    struct rq *queue = task->se.cfs_rq->rq;

    return queue->clock - queue->clock_task;
}
