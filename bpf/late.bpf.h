/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the thread that a suspension waits for. The runtime sends a real-time signal, again and again, to
 * each thread that has not stopped: the last one to receive it is the late one. */
#pragma once

#include <linux/ptrace.h>

#include "pause.bpf.h"

#include <bpf/bpf_tracing.h>

/* The runtime uses SIGRTMIN, which is this under glibc and the next under musl. */
#define ACTIVATION_SIGNAL 34
#define MAX_STACKS_IN_A_PAUSE 16
/* No page is smaller, so a piece that starts on a multiple of this is mapped wholly or not at all. */
#define PIECE_BYTES 4096

static __always_inline struct pause *suspension_for(int signal, struct task_struct *task)
{
    struct pause *pause = open_pauses && (signal == ACTIVATION_SIGNAL || signal == ACTIVATION_SIGNAL + 1)
                              ? pause_of(task)
                              : NULL;

    return pause && pause->record.phase == PHASE_SUSPENDING && pause->owner_id != (__u32)task->pid ? pause
                                                                                                   : NULL;
}

SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal_sent, int signal, void *information, struct task_struct *task)
{
    struct pause *pause = suspension_for(signal, task);
    struct thread *thread;
    __u64 now_ns;

    if (!pause || thread_in(pause, task->pid))
        return 0;
    now_ns = pause_clock_ns(pause);
    thread = thread_enrol(pause, task->pid, now_ns);
    if (!thread || !has_evidence(EVIDENCE_SCHEDULER))
        return 0;
    /* If it is in a queue, that is found out when it gets its CPU. */
    if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        thread_move(pause, thread, THREAD_RUNNING, now_ns);
    else
        thread_leave(pause, thread, task, false, now_ns);
    return 0;
}

static __always_inline void read_registers(struct task_struct *task, struct stack_record *stack)
{
#ifdef __TARGET_ARCH_x86
    struct pt_regs *registers = (struct pt_regs *)stack->bytes;

    bpf_probe_read_kernel(registers, sizeof(*registers), (void *)bpf_task_pt_regs(task));
    stack->link = 0;
#else
    struct user_pt_regs *registers = (struct user_pt_regs *)stack->bytes;

    bpf_probe_read_kernel(registers, sizeof(*registers), (void *)bpf_task_pt_regs(task));
    stack->link = PT_REGS_RET(registers);
#endif
    stack->ip = PT_REGS_IP(registers);
    stack->sp = PT_REGS_SP(registers);
    stack->fp = PT_REGS_FP(registers);
}

/* The thread may be in native code without frame pointers, so the loader unwinds a copy. */
static __always_inline void send_stack(const struct pause *pause, struct task_struct *task)
{
    struct event_origin origin = origin_of(pause);
    struct ring_header *header =
        origin.slot ? ring_reserve(RING_BULK, &origin, RING_STACK, sizeof(struct stack_record)) : NULL;
    struct stack_record *stack;
    __u64 size;

    if (!header)
        return;
    stack = (struct stack_record *)(header + 1);
    stack->serial = pause->record.serial;
    stack->tid = pause->record.late.tid;
    read_registers(task, stack);
    size = PIECE_BYTES - stack->sp % PIECE_BYTES;
    stack->size = bpf_probe_read_user(stack->bytes, size, (void *)stack->sp) ? 0 : size;
    for (int i = 1; i < STACK_COPY_BYTES / PIECE_BYTES && stack->size == size; i++, size += PIECE_BYTES)
        if (!bpf_probe_read_user(stack->bytes + size, PIECE_BYTES, (void *)(stack->sp + size)))
            stack->size += PIECE_BYTES;
    ring_submit(RING_BULK, &origin, header);
}

const volatile __u64 late_stack_ns; /* how late a thread must be for its stack to be taken */

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal_received, int signal)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct pause *pause = suspension_for(signal, task);
    struct late_thread *late;
    struct thread *thread;
    __u64 now_ns;

    if (!pause)
        return 0;
    now_ns = pause_clock_ns(pause);
    /* One that is not enrolled has had its signal since an earlier suspension. */
    thread = thread_in(pause, task->pid) ?: thread_enrol(pause, task->pid, now_ns);
    if (!thread)
        return 0;
    thread_move(pause, thread, THREAD_RUNNING, now_ns);
    if (now_ns < thread->enrolled_ns + LATE_NS)
        return 0;
    late = &pause->record.late;
    late->seen_ns = now_ns;
    late->tid = own_thread_id(task);
    bpf_get_current_comm(late->name, sizeof(late->name));
    __builtin_memcpy(late->state_ns, thread->state_ns, sizeof(late->state_ns));
    if (now_ns - thread->enrolled_ns >= late_stack_ns && !thread->stacked &&
        pause->stacks < MAX_STACKS_IN_A_PAUSE) {
        thread->stacked = true;
        pause->stacks++;
        send_stack(pause, task);
    }
    return 0;
}
