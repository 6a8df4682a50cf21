/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The targets, the two rings, and each target's budget in them. */
#pragma once

#include <linux/bpf.h>

#include "gctrace/maps.h"

#include <bpf/bpf_helpers.h>

/* A target may hold this many times the space that is still free in a ring. Alone it can fill three
 * quarters; however many flood, room remains for one that holds little. */
#define BUDGET_FACTOR 3
/* The loader looks at the rings on a timer, which spares the target the cost of waking it. It is woken only
 * when a ring is fuller than one part in this many. */
#define WAKE_DIVISOR 8

const volatile struct trace_owner self;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);   /* pid */
    __type(value, __u32); /* index in `slots` */
} targets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, MAX_TARGETS);
    __type(key, __u32);
    __type(value, struct target_slot);
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} gc_ring SEC(".maps"), bulk_ring SEC(".maps");

/* The target that a record is of. */
struct event_origin {
    struct target_slot *slot;
    __u32 slot_index;
    __u32 pid;
};

static __always_inline void *ring_map(const enum ring_id ring)
{
    return ring == RING_GC ? (void *)&gc_ring : (void *)&bulk_ring;
}

static __always_inline __u64 ring_query(const enum ring_id ring, __u64 what)
{
    return bpf_ringbuf_query(ring_map(ring), what);
}

/* Comes before a reservation, and returns whether the target's budget has room.
 *
 * A ring is in order of reservation, and a thread can be preempted anywhere here. So the watermark is read
 * first, or it could cover a batch that lies behind this record. And a record is counted before it has its
 * place, so that whoever has read as many as were counted has missed none that a watermark covers. */
static __always_inline bool ring_admit(const enum ring_id ring, const struct event_origin *origin,
                                       __u64 *watermark_ns)
{
    __u64 free_bytes = ring_query(ring, BPF_RB_RING_SIZE) - ring_query(ring, BPF_RB_AVAIL_DATA);
    struct target_slot *slot = origin->slot;

    *watermark_ns = *(volatile __u64 *)&slot->watermark_ns;
    if ((__s64)(slot->produced_bytes[ring] - slot->consumed_bytes[ring]) >
        (__s64)(free_bytes * BUDGET_FACTOR))
        return false;
    __sync_fetch_and_add(&slot->batches[ring], 1);
    return true;
}

/* One of these two comes after it. */
static __always_inline void ring_withdraw(const enum ring_id ring, const struct event_origin *origin)
{
    __sync_fetch_and_add(&origin->slot->batches[ring], -1);
}

static __always_inline void ring_begin(const enum ring_id ring, const struct event_origin *origin,
                                       struct ring_header *header, enum ring_kind kind, __u32 size,
                                       __u64 watermark_ns)
{
    *header = (struct ring_header){kind,
                                   origin->pid,
                                   origin->slot_index,
                                   size,
                                   {{watermark_ns, *(volatile __u64 *)&origin->slot->batches[!ring]}}};
}

/* Returns a header with `capacity` bytes after it, or NULL if the ring or the target's budget has no room. */
static __always_inline struct ring_header *ring_reserve(const enum ring_id ring,
                                                        const struct event_origin *origin,
                                                        enum ring_kind kind, const __u32 capacity)
{
    const __u64 size = sizeof(struct ring_header) + capacity;
    struct ring_header *header;
    __u64 watermark_ns;

    if (!ring_admit(ring, origin, &watermark_ns))
        return NULL;
    header = bpf_ringbuf_reserve(ring_map(ring), size, 0);
    if (header)
        ring_begin(ring, origin, header, kind, size, watermark_ns);
    else
        ring_withdraw(ring, origin);
    return header;
}

static __always_inline void ring_discard(const enum ring_id ring, const struct event_origin *origin,
                                         struct ring_header *header)
{
    bpf_ringbuf_discard(header, BPF_RB_NO_WAKEUP);
    ring_withdraw(ring, origin);
}

static __always_inline void ring_submit(const enum ring_id ring, const struct event_origin *origin,
                                        struct ring_header *header)
{
    bool filling = ring_query(ring, BPF_RB_AVAIL_DATA) > ring_query(ring, BPF_RB_RING_SIZE) / WAKE_DIVISOR;

    __sync_fetch_and_add(&origin->slot->produced_bytes[ring], header->size);
    bpf_ringbuf_submit(header, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
