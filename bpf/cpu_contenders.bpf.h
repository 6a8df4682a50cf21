/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Who had the CPU while a pause's thread waited. Each CPU logs its last few switches while any pause is open.
 */
#pragma once

#include "pause.bpf.h"

#define LOGGED_TURNS 8

struct turn {
    __u64 ended_ns;
    struct task_struct *task; /* it may have exited since, which its process id then shows */
    /* 0 for the idle task. It is this wide because Linux 5.15 refuses an argument with unset padding. */
    __u64 process_id;
};

struct cpu_log {
    struct turn turns[LOGGED_TURNS];
    __u32 newest;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu_log);
} cpu_logs SEC(".maps");

static __always_inline void log_turn(struct task_struct *task, __u64 ended_ns)
{
    struct cpu_log *log = bpf_map_lookup_elem(&cpu_logs, &(__u32){0});

    if (log)
        log->turns[++log->newest % LOGGED_TURNS] = (struct turn){ended_ns, task, task->tgid};
}

/* When the table is full, a newcomer takes the place of the one that has held least. */
__noinline int contenders_charge(struct pause *pause, const struct turn *turn, __u64 held_ns)
{
    struct task_struct *task;
    struct contender *contender;

    if (!pause || !turn || !held_ns)
        return 0;
    __sync_fetch_and_add(&pause->record.contenders_ns, held_ns);
    task = turn->task;
    contender = &pause->record.contenders[0];
    for (int i = 0; i < MAX_CONTENDERS; i++) {
        struct contender *other = &pause->record.contenders[i];

        if (other->kernel_pid == turn->process_id && turn->process_id) {
            __sync_fetch_and_add(&other->held_ns, held_ns);
            return 0;
        }
        if (other->held_ns < contender->held_ns)
            contender = other;
    }
    if (!turn->process_id || (__u32)BPF_CORE_READ(task, tgid) != turn->process_id)
        return 0;
    contender->kernel_pid = turn->process_id;
    contender->held_ns = held_ns;
    contender->pid = process_id_in(task, self.pid_namespace);
    BPF_CORE_READ_INTO(&contender->name, task, group_leader, comm);
    return 0;
}

/* Blames the tasks that had this CPU in the last `length_ns`, and returns for how long it was not idle. */
__noinline __u64 contenders_charge_cpu(struct pause *pause, __u64 length_ns)
{
    struct cpu_log *log = bpf_map_lookup_elem(&cpu_logs, &(__u32){0});
    __u64 busy_ns = 0;

    if (!log)
        return 0;
    for (__u32 age = 0; age < LOGGED_TURNS - 1 && length_ns; age++) {
        const struct turn *turn = &log->turns[(log->newest - age) % LOGGED_TURNS];
        const struct turn *before = &log->turns[(log->newest - age - 1) % LOGGED_TURNS];
        __u64 held_ns = least(length_ns, turn->ended_ns - before->ended_ns);

        length_ns -= held_ns;
        if (turn->process_id) {
            busy_ns += held_ns;
            contenders_charge(pause, turn, held_ns);
        }
    }
    contenders_charge(pause, &(struct turn){0}, length_ns);
    return busy_ns + length_ns;
}
