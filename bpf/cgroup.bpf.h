/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Accessors for a task's cgroups: their paths, CPU quotas and memory limits. Differences between kernels in
 * these stay in this file. */
#pragma once

#include "gctrace/evidence.h"
#include "task.bpf.h"

#define MAX_CGROUP_DEPTH 16
#define CGROUP_NAME_BYTES 256
/* What stands for no limit is the greatest count of pages whose bytes fit in 63 bits, at any page size. */
#define NO_PAGE_LIMIT (1ULL << 46)

static __always_inline struct kernfs_node *parent_folder(struct kernfs_node *node)
{
    struct kernfs_node___renamed *renamed = (struct kernfs_node___renamed *)node;

    return bpf_core_field_exists(node->parent) ? BPF_CORE_READ(node, parent)
                                               : BPF_CORE_READ(renamed, __parent);
}

/* Adds the folder's name, and returns its parent; or NULL where the path ends. */
__noinline __u64 cgroup_add_name(struct cgroup_path *path, __u64 folder)
{
    struct kernfs_node *node = (struct kernfs_node *)folder;
    struct kernfs_node *parent = parent_folder(node);
    __u64 size;

    if (!path)
        return 0;
    path->whole = !parent;
    size = *(volatile __u32 *)&path->size;
    if (!parent || size > CGROUP_PATH_BYTES - CGROUP_NAME_BYTES)
        return 0;
    size = bpf_probe_read_kernel_str(&path->names[size], CGROUP_NAME_BYTES, BPF_CORE_READ(node, name));
    path->size += (long)size > 0 ? size : 0;
    return (__u64)parent;
}

static __always_inline void cgroup_read_path(struct cgroup *cgroup, struct cgroup_path *path)
{
    __u64 folder = (__u64)BPF_CORE_READ(cgroup, kn);

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && folder; depth++)
        folder = cgroup_add_name(path, folder);
}

/* Newer kernels throttle each task as it returns to user space, and older ones a group's whole queue. */
static __always_inline bool throttles_queues(void)
{
    return !bpf_core_field_exists(((struct task_struct *)0)->throttled);
}

static __always_inline bool task_is_throttled(struct task_struct *task)
{
    return throttles_queues() ? task->se.cfs_rq->throttle_count > 0 : task->throttled;
}

/* The group whose quota holds a throttled task back, which may be an ancestor of its own. */
static __always_inline struct task_group *throttling_group(struct task_struct *task)
{
    struct sched_entity *entity = &task->se;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && entity; depth++) {
        struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);

        if (BPF_CORE_READ_BITFIELD_PROBED(queue, throttled))
            return BPF_CORE_READ(queue, tg);
        entity = BPF_CORE_READ(entity, parent);
    }
    return NULL;
}

/* The next three are for kernels that throttle queues. Those stamp the start of a throttle on each queue
 * below the throttled one, and add its length there when it ends. */
static __always_inline __u64 queue_throttled_ns(struct task_struct *task)
{
    return task->se.cfs_rq->throttled_clock_pelt_time;
}

static __always_inline __u64 queue_throttle_age_ns(struct task_struct *task)
{
    struct cfs_rq *queue = task->se.cfs_rq;

    return queue->rq->clock_pelt - queue->rq->lost_idle_time - queue->throttled_clock_pelt;
}

static __always_inline struct task_group *last_throttling_group(struct task_struct *task)
{
    __u64 stamp = task->se.cfs_rq->throttled_clock_pelt;
    struct sched_entity *entity = &task->se;
    struct cfs_rq *highest = NULL;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && entity; depth++) {
        struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);

        if (BPF_CORE_READ(queue, throttled_clock_pelt) != stamp)
            break;
        highest = queue;
        entity = BPF_CORE_READ(entity, parent);
    }
    return BPF_CORE_READ(highest, runtime_enabled) ? BPF_CORE_READ(highest, tg) : NULL;
}

/* When the group last got new quota, on the monotonic clock. */
static __always_inline __u64 quota_refilled_ns(struct task_group *group)
{
    return BPF_CORE_READ(group, cfs_bandwidth.period_timer._softexpires) -
           BPF_CORE_READ(group, cfs_bandwidth.period);
}

static __always_inline void read_quota(struct task_group *group, struct pause_limits *limits)
{
    limits->quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
    limits->period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
    cgroup_read_path(BPF_CORE_READ(group, css.cgroup), &limits->quota_cgroup);
}

/* Keeps the group's limit if it has less room than the one that is kept. Returns whether it has. */
__noinline int cgroup_weigh_memory(struct pause_limits *limits, __u64 address)
{
    struct mem_cgroup *group = (struct mem_cgroup *)address;
    __u64 high = BPF_CORE_READ(group, memory.high);
    __u64 limit = BPF_CORE_READ(group, memory.max);
    __u64 usage = BPF_CORE_READ(group, memory.usage.counter);

    if (high < limit)
        limit = high;
    if (!limits || limit >= NO_PAGE_LIMIT ||
        (limits->memory_limit_pages &&
         (__s64)(limit - usage) >= (__s64)(limits->memory_limit_pages - limits->memory_usage_pages)))
        return false;
    limits->memory_limit_pages = limit;
    limits->memory_usage_pages = usage;
    return true;
}

/* Of the limits over the task, the one that leaves the least room. */
static __always_inline void read_memory_limit(struct task_struct *task, struct pause_limits *limits)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup_subsys_state **all = (void *)((char *)set + bpf_core_field_offset(set->subsys));
    struct cgroup_subsys_state *tightest = NULL;
    struct cgroup_subsys_state *group;

    bpf_probe_read_kernel(&group, sizeof(void *),
                          all + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
        if (cgroup_weigh_memory(limits, (__u64)group))
            tightest = group;
        group = BPF_CORE_READ(group, parent);
    }
    if (tightest)
        cgroup_read_path(BPF_CORE_READ(tightest, cgroup), &limits->memory_cgroup);
}
