/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Samples of native allocations: the record that carries one, and the rule by which they are taken. The probe
 * library samples calls of malloc and its kin, and BPF samples mmap. CONTROL_VERSION covers this file.
 *
 * A call is sampled with a chance of its size over an interval, and then stands for the larger of the two. So
 * the sum of the samples has no bias, whatever the interval is, provided that it is chosen before the draw.
 * It starts at NATIVE_INTERVAL_BYTES, and doubles for a call site that gives many samples. That bounds the
 * cost of a busy site, and leaves a quiet leak beside it as finely sampled as before. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Captures store these, so they only grow. */
enum native_function {
    NATIVE_MALLOC,
    NATIVE_CALLOC,
    NATIVE_REALLOC,
    NATIVE_REALLOCARRAY,
    NATIVE_POSIX_MEMALIGN,
    NATIVE_ALIGNED_ALLOC,
    NATIVE_MEMALIGN,
    NATIVE_VALLOC,
    NATIVE_PVALLOC,
    NATIVE_STRDUP,
    NATIVE_STRNDUP,
    NATIVE_NEW,
    NATIVE_MMAP,
};

enum native_news {
    NATIVE_ALLOCATED,
    NATIVE_FREED,
    NATIVE_UNMAPPED,
    NATIVE_STATUS,
};

#define STACK_PAGE_BYTES 4096
#define NATIVE_STACK_PAGES 8

/* In a ring, an allocation is followed by its thread's stack, from the start of the page that holds `sp`. */
struct native_record {
    __u8 kind; /* BATCH_NATIVE */
    __u8 news;
    __u8 function;
    __u8 reserved;
    __u32 id; /* of a block, until it is freed; 0 for a mapping, or if the library has no room to follow it */
    __u64 address;
    __u64 size;
    union {
        struct {
            __u64 bytes; /* that it stands for */
            /* The caller's registers, as they will be when the call returns. */
            __u64 ip;
            __u64 sp;
            __u64 fp;
            __u64 link;
            __u64 loads; /* changes when the process loads a library; 0 if unknown */
        } allocated;
        struct {
            __u64 new_address; /* to which mremap has moved it */
            __u64 new_size;
        } unmapped;
        struct {
            __u32 libraries; /* whose calls are sampled */
            __u32 unhooked;  /* that allocate, and could not be made to call the library */
        } status;            /* whose `address` is one in the library's code */
    };
    /* Written by BPF. */
    __u64 time_ns; /* on the kernel's monotonic clock */
    __u32 tid;
    __u32 reserved2;
};

#define NATIVE_INTERVAL_BITS 15
#define NATIVE_INTERVAL_BYTES (1ULL << NATIVE_INTERVAL_BITS)
#define MAX_DOUBLINGS 30

/* The load of a call site is the count of its samples, less what time has taken off. A tick is about 100 ms,
 * so a busy site settles at 100 samples a second. */
#define LOAD_PER_DOUBLING 1024
#define LOAD_OFF_PER_TICK 10
#define LOAD_OFF_PER_IDLE_TICK (LOAD_PER_DOUBLING / 4)
#define SITE_BITS 10

struct site_load {
    __u32 load;
    __u32 tick; /* of its last sample */
};

/* The place within a page of the stack pointer tells apart most of the paths that lead to one call. */
static inline __u32 site_index(__u64 ip, __u64 sp, __u32 size_class)
{
    return ((ip << 20) + (sp % STACK_PAGE_BYTES << 8) + size_class) * 0x9e3779b97f4a7c15ULL >>
           (64 - SITE_BITS);
}

static inline __u32 site_load_at(struct site_load site, __u32 tick)
{
    __u64 ticks = tick - site.tick;
    __u64 off = ticks ? LOAD_OFF_PER_TICK + (ticks - 1) * LOAD_OFF_PER_IDLE_TICK : 0;

    return site.load > off ? (__u32)(site.load - off) : 0;
}

/* `draw` is a random number. Returns the bytes that the sample stands for, or 0 if there is to be none. */
static inline __u64 native_sample_bytes(__u64 size, __u32 doublings, __u64 draw)
{
    __u32 bits = NATIVE_INTERVAL_BITS + (doublings < MAX_DOUBLINGS ? doublings : MAX_DOUBLINGS);

    if (draw >> (64 - bits) >= size)
        return 0;
    return size >> bits ? size : 1ULL << bits;
}
