/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the probe library hands to the `gctrace:batch` probe. CONTROL_VERSION covers it. */
#pragma once

#include <linux/types.h>

/* EventPipe caps a payload at 64 KiB; the rest is room for headers and a stack. */
#define BATCH_MAX_BYTES (72 * 1024)
#define RECORD_MAX_FRAMES 256

enum batch_kind {
    BATCH_EVENTS = 1,   /* struct batch, then its records */
    BATCH_MARK = 2,     /* struct batch_mark */
    BATCH_BOUNDARY = 3, /* struct batch_boundary */
    BATCH_NATIVE = 4,   /* struct native_record */
};

/* Events of one provider, keyword set and level, so that the kernel filters them with one decision. */
struct batch {
    __u8 kind;
    __u8 provider;
    __u8 level;
    __u8 reserved;
    __u32 size; /* with this header */
    __u32 count;
    __u32 reserved2;
    __u64 keywords;
    __u64 consumer; /* the token of the only loader that it is for, or 0 for all */
};

/* One event: this header, `frames` return addresses (innermost first), the payload, padding to 8 bytes. */
struct record {
    __u64 time_ns; /* CLOCK_MONOTONIC as the target sees it */
    __u32 tid;
    __u32 payload_size;
    __u16 id;
    __u8 version;
    __u8 reserved;
    __u16 frames;
    __u16 reserved2;
};

static inline __u64 record_size(__u32 frames, __u32 payload_size)
{
    return (sizeof(struct record) + frames * 8ULL + payload_size + 7) & ~7ULL;
}

/* Running totals of a library since it was loaded, over all its consumers. */
struct staging_counts {
    __u64 sent;    /* events handed to the probe */
    __u64 dropped; /* events that found no staging buffer */
};

#define MARK_EXITING 0x1 /* the process is ending in order, and nothing stays staged from here on */
#define MARK_ASKED 0x2   /* by a loader, so it is sent even without news */

/* Says that every event older than the watermark has been sent or counted as dropped. */
struct batch_mark {
    __u8 kind;
    __u8 flags;
    __u8 reserved[6];
    __u64 watermark_ns;
    struct staging_counts counts;
};

enum boundary {
    BOUNDARY_SUSPENDING,
    BOUNDARY_SUSPENDED,
    BOUNDARY_NEXT_GC, /* a second GC starts within the pause */
    BOUNDARY_RESTARTING,
    BOUNDARY_RESTARTED,
};

/* Sent at once, on the thread that has reached that point of a pause. */
struct batch_boundary {
    __u8 kind;
    __u8 boundary;
    __u16 reserved;
    __u32 tid;
    __u64 time_ns;
    __u64 reserved2[2];
};

_Static_assert(sizeof(struct batch_mark) == sizeof(struct batch) &&
                   sizeof(struct batch_boundary) == sizeof(struct batch),
               "BPF reads any of them with one copy");
