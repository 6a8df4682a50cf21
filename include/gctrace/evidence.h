/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the kernel finds out about a pause: the ring records that BPF writes and the loader reads. The
 * enumerations are stored in captures, so they only grow. */
#pragma once

#include <linux/types.h>

/* The kinds of evidence. Each can be missing. */
enum evidence_kind {
    EVIDENCE_BOUNDARIES, /* of pauses, as the probe library tells the kernel of them */
    EVIDENCE_SCHEDULER,
    EVIDENCE_THROTTLING,
    EVIDENCE_RECLAIM,
    EVIDENCE_SIGNALS,
    EVIDENCE_COUNT,
};
#define EVIDENCE_BIT(source) (1U << EVIDENCE_##source)
#define ALL_EVIDENCE ((1U << EVIDENCE_COUNT) - 1)

enum pause_phase {
    PHASE_SUSPENDING,
    PHASE_COLLECTING,
    PHASE_RESTARTING,
    PHASE_COUNT,
};

/* Those from FIRST_DELAY on hold a pause up. When its threads differ, the pause is in the highest state. */
enum thread_state {
    THREAD_SLEEPING,
    THREAD_BLOCKED, /* uninterruptibly */
    THREAD_RUNNING,
    THREAD_WAITING, /* for a CPU that another task has */
    THREAD_FAULTING,
    THREAD_RECLAIMING,
    THREAD_THROTTLED,
    THREAD_STATE_COUNT,
};
#define FIRST_DELAY THREAD_WAITING

/* A thread that takes this long to stop is late, and a suspension slow. */
#define LATE_NS 1000000ULL
/* A pause is reported when it has lasted this long, and again each time that it has doubled. */
#define ONGOING_NS 1000000000ULL

#define TASK_NAME_BYTES 16
#define MAX_CONTENDERS 4
#define CGROUP_PATH_BYTES 512
#define STACK_COPY_BYTES (16 * 1024)

/* A process that had a CPU while one of the pause's threads waited for it. */
struct contender {
    __u64 held_ns;
    __u32 kernel_pid;
    __u32 pid; /* in the loader's namespace, or 0 */
    char name[TASK_NAME_BYTES];
};

/* The last thread that the runtime had to go on signalling. */
struct late_thread {
    __u64 seen_ns; /* this long into the pause */
    __u64 state_ns[THREAD_STATE_COUNT];
    __u32 tid; /* in its own namespace; 0 if no thread was late */
    __u32 reserved;
    char name[TASK_NAME_BYTES];
};

/* A path as the names of its folders, innermost first, each ended by a zero. */
struct cgroup_path {
    __u32 size;
    __u32 whole;
    char names[CGROUP_PATH_BYTES];
};

struct pause_limits {
    __u64 quota_ns; /* 0 if nothing was throttled */
    __u64 period_ns;
    __u64 memory_limit_pages; /* 0 if there is none */
    __u64 memory_usage_pages;
    struct cgroup_path quota_cgroup;
    struct cgroup_path memory_cgroup;
};

/* All of a pause so far. A `struct pause_limits` follows if a limit may have had a part in it. */
struct pause_record {
    __u64 serial;
    __u64 began_ns; /* on the target's clock, like the next */
    __u64 time_ns;  /* 0 in the report of a pause that goes on */
    __u32 tid;      /* of the thread that stopped the others, in its own namespace */
    __u32 phase;
    __u64 phase_ns[PHASE_COUNT];
    /* In THREAD_SLEEPING is the time for which none of the pause's threads ran or wanted to. */
    __u64 state_ns[PHASE_COUNT][THREAD_STATE_COUNT];
    __u64 stopped_ns[PHASE_COUNT]; /* by a signal, a debugger or a freezer */
    __u64 contenders_ns;           /* summed over the waiting threads, like each contender's time */
    struct contender contenders[MAX_CONTENDERS];
    struct late_thread late;
};

/* A late thread's registers and the top of its stack. */
struct stack_record {
    __u64 serial; /* of the pause */
    __u32 tid;
    __u32 size;
    __u64 ip;
    __u64 sp;
    __u64 fp;
    __u64 link; /* where the architecture keeps a return address in a register */
    __u8 bytes[STACK_COPY_BYTES];
};

/* The arguments of the program by which the loader looks at a target's pause. */
struct pause_request {
    __u64 slot;
    __u64 forget; /* the end of its pause will not be told */
};
