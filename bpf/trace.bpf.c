// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Takes batches from the probe library, filters them by provider state, and copies them into the rings.
 * Every event of a target ends in exactly one of its counters. The other programs are in the headers, and in
 * this object because they share its rings and its one probe site. */
#include <linux/bpf.h>
#include <linux/ptrace.h>

#include "boundaries.bpf.h"
#include "late.bpf.h"
#include "lifecycle.bpf.h"
#include "native.bpf.h"
#include "scheduler.bpf.h"

#include <bpf/bpf_tracing.h>
#include <bpf/usdt.bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, STATE_ENTRIES);
    __type(key, struct state_key);
    __type(value, struct provider_state);
} state SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct trace_owner);
} owner SEC(".maps");

static __always_inline bool passes(__u32 pid, const struct batch *batch)
{
    struct state_key key = {.pid = pid, .provider = batch->provider};
    const struct provider_state *wanted = bpf_map_lookup_elem(&state, &key);

    if (batch->provider == PROVIDER_GCTRACE)
        return true;
    if (!wanted) {
        key.pid = 0;
        wanted = bpf_map_lookup_elem(&state, &key);
    }
    return wanted && provider_passes(wanted, batch->keywords, batch->level);
}

static __always_inline void take_mark(struct target_slot *slot, const struct batch_mark *mark)
{
    /* Marks from two threads can overtake each other. */
    if (mark->counts.sent > slot->staging.sent)
        slot->staging.sent = mark->counts.sent;
    if (mark->counts.dropped > slot->staging.dropped)
        slot->staging.dropped = mark->counts.dropped;
    if (mark->watermark_ns > slot->watermark_ns)
        slot->watermark_ns = mark->watermark_ns;
    if (mark->flags)
        slot->mark_flags |= mark->flags;
}

struct delivery {
    struct event_origin origin;
    const void *batch; /* in the target's memory */
    __u32 batch_size;
};

/* A reservation's size must be a constant, so a batch takes the least class that holds it. The kernel's work
 * on a program grows with its length, so only what needs that constant is within the classes. Older kernels
 * refuse a second test of a reservation that is known to have succeeded. */
static __always_inline bool deliver(const enum ring_id ring, const struct delivery *delivery)
{
    __u64 batch_size = delivery->batch_size;
    struct ring_header *header;
    __u64 watermark_ns;
    long failure;
    __u32 size;

    if (!ring_admit(ring, &delivery->origin, &watermark_ns))
        return false;
    barrier_var(batch_size); /* the verifier must see the bound on the very register that is used */
#define SIZE_CLASS(bytes)                                                                  \
    if (batch_size <= (bytes)) {                                                           \
        header = bpf_ringbuf_reserve(ring_map(ring), size = sizeof(*header) + (bytes), 0); \
        if (!header)                                                                       \
            goto no_room;                                                                  \
        failure = bpf_probe_read_user(header + 1, batch_size, delivery->batch);            \
        barrier_var(failure);                                                              \
        goto reserved;                                                                     \
    }
    SIZE_CLASS(256)
    SIZE_CLASS(768)
    SIZE_CLASS(1536)
    SIZE_CLASS(2048)
    SIZE_CLASS(3072)
    SIZE_CLASS(5 * 1024)
    SIZE_CLASS(8 * 1024)
    SIZE_CLASS(12 * 1024)
    SIZE_CLASS(18 * 1024)
    SIZE_CLASS(26 * 1024)
    SIZE_CLASS(36 * 1024)
    SIZE_CLASS(52 * 1024)
    SIZE_CLASS(BATCH_MAX_BYTES)
no_room:
    ring_withdraw(ring, &delivery->origin);
    return false;
reserved:
    if (failure) {
        ring_discard(ring, &delivery->origin, header);
        return false;
    }
    ring_begin(ring, &delivery->origin, header, RING_BATCH, size, watermark_ns);
    /* The target could have changed the size since it was checked, to expose stale ring memory. */
    ((struct batch *)(header + 1))->size = delivery->batch_size;
    ring_submit(ring, &delivery->origin, header);
    return true;
}

/* What collections are made from has a ring of its own, so that no flood of other events costs a GC. */
static __always_inline bool is_gc_batch(const struct batch *batch)
{
    return batch->provider == PROVIDER_RUNTIME && provider_passes(&GC_STATE, batch->keywords, batch->level);
}

/* In a frame of its own, or the record would count towards the 512 bytes that a boundary's calls may take. */
static __noinline void take_native(const struct event_origin *origin, const void *address)
{
    struct native_record record;

    if (bpf_probe_read_user(&record, sizeof(record), address))
        __sync_fetch_and_add(&origin->slot->native_lost, 1);
    else
        native_send(origin, &record);
}

SEC("usdt")
int BPF_USDT(on_batch, const void *address)
{
    __u32 pid = current_process_id_in(self.pid_namespace);
    const __u32 *index = bpf_map_lookup_elem(&targets, &pid);
    struct target_slot *slot = index ? bpf_map_lookup_elem(&slots, index) : NULL;
    union {
        struct batch batch;
        struct batch_mark mark;
        struct batch_boundary boundary;
    } head;
    struct delivery delivery;
    bool delivered;

    /* A header that cannot be read leaves the counters short of the next mark's, which shows as loss. */
    if (!slot || bpf_probe_read_user(&head, sizeof(head), address))
        return 0;
    if (head.mark.kind == BATCH_MARK)
        take_mark(slot, &head.mark);
    /* Such a mark follows each sample of memory. An older kernel names the victim of an OOM kill by that
     * number. */
    if (head.mark.kind == BATCH_MARK && (head.mark.flags & MARK_ASKED) && has_evidence(EVIDENCE_BOUNDARIES))
        pause_of_own_process(*index);
    if (head.boundary.kind == BATCH_BOUNDARY && has_evidence(EVIDENCE_BOUNDARIES))
        pause_take_boundary(*index, pid, &head.boundary);
    if (head.batch.kind == BATCH_NATIVE && samples_native)
        take_native(&(struct event_origin){slot, *index, pid}, address);
    if (head.batch.kind != BATCH_EVENTS)
        return 0;
    if (head.batch.consumer && head.batch.consumer != self.token) {
        __sync_fetch_and_add(&slot->for_others, head.batch.count);
        return 0;
    }
    if (!passes(pid, &head.batch)) {
        __sync_fetch_and_add(&slot->filtered, head.batch.count);
        return 0;
    }
    delivery = (struct delivery){{slot, *index, pid}, address, head.batch.size};
    delivered = is_gc_batch(&head.batch) ? deliver(RING_GC, &delivery) : deliver(RING_BULK, &delivery);
    __sync_fetch_and_add(delivered ? &slot->passed : &slot->lost, head.batch.count);
    return 0;
}
