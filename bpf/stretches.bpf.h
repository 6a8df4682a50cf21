/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The time for which a pause's thread seems to run but does not do the GC's work. No tracepoint marks the end
 * of a page fault, and one on its start would cost every fault on the machine. So each stretch on a CPU,
 * between two events that are followed anyway, is judged when it ends:
 *
 * - If it began in a fault, and the thread's registers have not changed, all of it was in that fault. That
 *   covers reading ahead, from the first reclaim or new page of the page cache to the wait for the disk.
 * - Else, if major faults ended in it, its system time was theirs. That covers swap in compressed memory,
 *   which never sleeps. The kernel samples system time at its tick, hence the bound for each fault.
 * - What the scheduler did not charge to the thread went to the hypervisor or to interrupts: a wait for the
 * CPU. */
#pragma once

#include "pause.bpf.h"

#define MAX_CPU_NS_A_FAULT 200000
#define YOUNG_STRETCH_NS 50000

/* `paging` says that the thread is getting memory or a file's pages. Outside a system call that is a fault.
 */
static __always_inline void stretch_begin(struct thread *thread, struct task_struct *task, bool paging)
{
    thread->has_counts = true;
    thread->major_faults = task->maj_flt;
    thread->system_ns = task->stime;
    thread->stolen_ns = has_evidence(EVIDENCE_SCHEDULER) ? cpu_stolen_ns(task) : 0;
    thread->fault_registers = paging && !task_is_in_system_call(task) ? task_registers_hash(task) : 0;
}

/* Reading ahead takes many pages in one fault, and a stretch for each would make the pause longer. */
static __always_inline bool stretch_is_young_fault(const struct thread *thread, struct task_struct *task,
                                                   __u64 now_ns)
{
    return thread->has_counts && thread->fault_registers && thread->major_faults == task->maj_flt &&
           now_ns < thread->since_ns + YOUNG_STRETCH_NS;
}

/* Call this before the thread's state changes. */
static __always_inline void stretch_end(struct pause *pause, struct thread *thread, struct task_struct *task,
                                        __u64 now_ns)
{
    __u64 length_ns = saturating_sub(now_ns, thread->since_ns);
    __u64 stolen_ns = 0;
    __u64 fault_ns;

    if (!thread->has_counts || thread->state != THREAD_RUNNING)
        return;
    if (has_evidence(EVIDENCE_SCHEDULER))
        stolen_ns = least(length_ns, saturating_sub(cpu_stolen_ns(task), thread->stolen_ns));
    fault_ns = length_ns - stolen_ns;
    if (!thread->fault_registers || thread->fault_registers != task_registers_hash(task))
        fault_ns = least(least(fault_ns, task->stime - thread->system_ns),
                         (task->maj_flt - thread->major_faults) * MAX_CPU_NS_A_FAULT);
    phase_times_add_delays(phase_times_of(pause, thread), fault_ns, stolen_ns, now_ns);
    if (stolen_ns)
        __sync_fetch_and_add(&pause->record.contenders_ns, stolen_ns);
    thread->has_counts = false;
}
