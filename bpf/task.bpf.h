/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Accessors for the kernel's tasks. Differences between kernel layouts stay in this file. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define MAX_PID_NAMESPACE_DEPTH 32

/* The task's process id as seen from a pid namespace, or 0 if it cannot be seen from there. */
static __always_inline __u32 process_id_in(struct task_struct *task, __u32 namespace_inode)
{
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u32 depth = BPF_CORE_READ(pid, level);
    char *numbers = (char *)pid + bpf_core_field_offset(pid->numbers);

    for (__u64 level = 0; level <= MAX_PID_NAMESPACE_DEPTH && level <= depth; level++) {
        struct upid *number = (struct upid *)(numbers + level * bpf_core_type_size(struct upid));

        if (BPF_CORE_READ(number, ns, ns.inum) == namespace_inode)
            return BPF_CORE_READ(number, nr);
    }
    return 0;
}
