/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The few kernel types that the BPF programs read, each with only the fields that they read. CO-RE finds
 * the real offsets at load time. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct kernfs_node {
    struct kernfs_node *parent;
    const char *name;
};

struct kernfs_node___renamed {
    struct kernfs_node *__parent; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
};

struct cgroup {
    struct kernfs_node *kn;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

enum cgroup_subsys_id {
    memory_cgrp_id,
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

typedef struct {
    __s64 counter;
} atomic64_t;

struct page_counter {
    atomic64_t usage;
    unsigned long high;
    unsigned long max;
};

/* It starts with its cgroup_subsys_state. */
struct mem_cgroup {
    struct page_counter memory;
};

struct hrtimer {
    __s64 _softexpires;
};

struct cfs_bandwidth {
    __s64 period;
    __u64 quota;
    struct hrtimer period_timer;
};

struct task_group {
    struct cgroup_subsys_state css;
    struct cfs_bandwidth cfs_bandwidth;
};

struct rq {
    __u64 clock;
    __u64 clock_task;
    __u64 clock_pelt;
    unsigned long lost_idle_time;
};

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int runtime_enabled;
    __u64 throttled_clock_pelt;
    __u64 throttled_clock_pelt_time;
    int throttled;
    int throttle_count;
};

struct sched_entity {
    struct sched_entity *parent;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long long run_delay;
    unsigned long long last_queued;
};

struct task_struct {
    unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
    unsigned int flags;
    int on_cpu;
    struct sched_entity se;
    _Bool throttled;
    struct sched_info sched_info;
    unsigned int in_iowait : 1;
    unsigned int frozen : 1;
    int pid;
    int tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 stime;
    __u64 start_time;
    unsigned long maj_flt;
    char comm[16];
    __u64 self_exec_id;
    struct css_set *cgroups;
};

struct pt_regs___x86_entry {
    unsigned long bp;
    unsigned long r10;
    unsigned long ax;
    unsigned long dx;
    unsigned long si;
    unsigned long di;
    unsigned long orig_ax;
    unsigned long ip;
    unsigned long sp;
};

struct pt_regs___arm64_entry {
    __u64 regs[31];
    __u64 sp;
    __u64 pc;
    __u64 orig_x0;
    __s32 syscallno;
};

#pragma clang attribute pop
