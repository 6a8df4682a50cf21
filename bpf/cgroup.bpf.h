/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Accessors for a task's cgroups: their paths, CPU quotas and memory limits. Differences between kernels in
 * these stay in this file. */
#pragma once

#include "gctrace/evidence.h"
#include "task.bpf.h"

#define MAX_CGROUP_DEPTH 16
#define CGROUP_NAME_BYTES 256
/* What stands for no limit is the greatest count of pages whose bytes fit in 63 bits, at any page size. */
#define NO_PAGE_LIMIT (1LL << 46)

static __always_inline struct kernfs_node *parent_folder(struct kernfs_node *node)
{
    struct kernfs_node___renamed *renamed = (struct kernfs_node___renamed *)node;

    return bpf_core_field_exists(node->parent) ? BPF_CORE_READ(node, parent)
                                               : BPF_CORE_READ(renamed, __parent);
}

static __noinline void cgroup_read_path(struct cgroup *cgroup, struct cgroup_path *path)
{
    struct kernfs_node *folder = BPF_CORE_READ(cgroup, kn);

    for (int depth = 0; depth < MAX_CGROUP_DEPTH; depth++) {
        struct kernfs_node *parent = parent_folder(folder);
        __u64 size = *(volatile __u32 *)&path->size;
        long added;

        path->whole = !parent;
        if (!parent || size > CGROUP_PATH_BYTES - CGROUP_NAME_BYTES)
            return;
        added = bpf_probe_read_kernel_str(&path->names[size], CGROUP_NAME_BYTES, BPF_CORE_READ(folder, name));
        if (added < 0)
            return;
        path->size += added;
        folder = parent;
    }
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

/* The next three look back on throttles that have ended. The kernel stamps the start of one on each queue
 * that it stops, and adds its length there at its end. */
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
    struct sched_entity *entity = &task->se;
    struct task_group *group = NULL;
    __u64 latest = 0;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && entity; depth++) {
        struct cfs_rq *queue = BPF_CORE_READ(entity, cfs_rq);
        __u64 stamp = BPF_CORE_READ(queue, throttled_clock_pelt);

        if (BPF_CORE_READ(queue, runtime_enabled) && stamp >= latest) {
            latest = stamp;
            group = BPF_CORE_READ(queue, tg);
        }
        entity = BPF_CORE_READ(entity, parent);
    }
    return group;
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

static __always_inline __u64 memory_limit_pages(struct mem_cgroup *group)
{
    __u64 high = BPF_CORE_READ(group, memory.high);
    __u64 max = BPF_CORE_READ(group, memory.max);

    return high < max ? high : max;
}

static __always_inline struct cgroup_subsys_state *memory_cgroup_of(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup_subsys_state **all = (void *)((char *)set + bpf_core_field_offset(set->subsys));
    struct cgroup_subsys_state *group;

    bpf_probe_read_kernel(&group, sizeof(void *),
                          all + bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
    return group;
}

/* Of the limits over the task, the one that is nearest to being met, if it is all but met; else 0. */
static __always_inline __u64 full_memory_limit_pages(struct task_struct *task)
{
    struct cgroup_subsys_state *group = memory_cgroup_of(task);
    __s64 least_room = NO_PAGE_LIMIT;
    __u64 limit = 0;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
        __u64 max = BPF_CORE_READ((struct mem_cgroup *)group, memory.max);
        __s64 room = (__s64)max - BPF_CORE_READ((struct mem_cgroup *)group, memory.usage.counter);

        if (room < least_room) {
            least_room = room;
            limit = max;
        }
        group = BPF_CORE_READ(group, parent);
    }
    return least_room <= (__s64)(limit / 16) ? limit : 0;
}

/* Of the limits over the task, the one that leaves the least room. */
static __always_inline void read_memory_limit(struct task_struct *task, struct pause_limits *limits)
{
    struct cgroup_subsys_state *group = memory_cgroup_of(task);
    struct cgroup_subsys_state *tightest = NULL;
    __s64 room = NO_PAGE_LIMIT;

    for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
        __u64 limit = memory_limit_pages((struct mem_cgroup *)group);
        __u64 usage = BPF_CORE_READ((struct mem_cgroup *)group, memory.usage.counter);
        __u64 max = BPF_CORE_READ((struct mem_cgroup *)group, memory.max);

        /* The kernel adds a charge first, and takes it back if that was too much. */
        if (usage > max)
            usage = max;
        if ((__s64)(limit - usage) < room) {
            room = (__s64)(limit - usage);
            limits->memory_limit_pages = limit;
            limits->memory_usage_pages = usage;
            tightest = group;
        }
        group = BPF_CORE_READ(group, parent);
    }
    if (tightest)
        cgroup_read_path(BPF_CORE_READ(tightest, cgroup), &limits->memory_cgroup);
}
