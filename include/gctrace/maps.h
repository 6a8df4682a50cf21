/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Layouts of the BPF maps and ring records. Process ids are those of the loader's pid namespace. */
#pragma once

#include "gctrace/batch.h"
#include "gctrace/providers.h"

#define MAX_TARGETS 4096
/* Few, because the loader reads the whole map many times a second to notice writes by others. */
#define STATE_ENTRIES 1024

/* Key of the state map. An entry with pid 0 holds for every target that has none of its own. */
struct state_key {
    __u32 pid;
    __u32 provider;
};

enum ring_id {
    RING_GC,   /* GC and pause records, and notices */
    RING_BULK, /* everything else */
    RING_COUNT,
};

#define SLOT_OOM_KILLED 0x100 /* above the byte that a mark can set */

/* One per target, in an array that the loader maps into its memory. */
struct target_slot {
    /* Written by BPF. The first four count events. */
    __u64 passed;
    __u64 filtered;
    __u64 lost;
    __u64 for_others;          /* addressed to another loader */
    __u64 native_lost;         /* records of native allocations, which the library does not count */
    __u64 batches[RING_COUNT]; /* and records of evidence */
    __u64 produced_bytes[RING_COUNT];
    __u64 watermark_ns;
    struct staging_counts staging;
    __u64 mark_flags;       /* the library's, and SLOT_OOM_KILLED */
    __u64 kill_limit_pages; /* of the cgroup that was full then, or 0 if none was */
    /* Written by the loader. */
    __u64 consumed_bytes[RING_COUNT];
    __u64 held_bytes;                              /* of those, the ones that wait to be put in order */
    __u64 lost_elsewhere;                          /* events lost before or after the kernel */
    struct provider_state applied[PROVIDER_COUNT]; /* the state that the runtime has confirmed */
    __u64 is_unlinked; /* so its runtime keeps that state, and the loader counts its events */
};

/* The only entry of the `owner` map. */
struct trace_owner {
    __u64 token;
    __u32 pid;
    __u32 pid_namespace; /* its inode number */
};

enum ring_kind {
    RING_BATCH,     /* a struct batch follows */
    RING_ANNOUNCED, /* a process has loaded the library at start-up, and waits for its state */
    RING_STARTED,   /* a .NET runtime has started in some process */
    RING_PAUSE,     /* a struct pause_record follows */
    RING_STACK,     /* a struct stack_record follows */
    RING_NATIVE,    /* a struct native_record follows */
};

struct ring_header {
    __u32 kind;
    __u32 pid;
    __u32 slot;
    __u32 size; /* of the whole ring record, which may be longer than its batch */
    union {
        struct {
            /* The target's watermark holds once that many of its batches have come from the other ring. */
            __u64 watermark_ns;
            __u64 other_batches;
        };
        __u64 token; /* RING_ANNOUNCED: of the trace that launched the process, or 0 */
    };
};
