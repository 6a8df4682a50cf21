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

struct task_struct {
    struct task_struct *group_leader;
    struct pid *thread_pid;
};

#pragma clang attribute pop
