/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends samples of native allocations to the loader, each with a copy of its thread's stack. Those of malloc
 * come from the probe library. Mappings are sampled here, by probes in the C library, because a P/Invoke of
 * mmap goes straight there and passes nothing that the probe library could hook. */
#pragma once

#include <linux/mman.h>

#include "gctrace/native.h"
#include "rings.bpf.h"
#include "task.bpf.h"

#define MAX_ERRNO 4095
#define TICK_SHIFT 27
/* Past half of the ring, fewer samples are kept and each stands for more, so that none need be lost. Their
 * share is halved for each such part of the ring. */
#define RING_PARTS 64
#define MAX_HALVINGS 16

const volatile bool samples_native;

static struct site_load mapping_sites[1 << SITE_BITS];

static __always_inline __u32 halvings_for_backlog(const struct target_slot *slot)
{
    __s64 backlog = slot->produced_bytes[RING_BULK] - slot->consumed_bytes[RING_BULK] + slot->held_bytes;
    __u64 parts = backlog > 0 ? (__u64)backlog / (ring_query(RING_BULK, BPF_RB_RING_SIZE) / RING_PARTS) : 0;

    if (parts <= RING_PARTS / 2)
        return 0;
    return parts - RING_PARTS / 2 < MAX_HALVINGS ? parts - RING_PARTS / 2 : MAX_HALVINGS;
}

/* A page within a stack is missing if no frame has touched it, so this finds the last that is there. */
static __always_inline __u32 stack_pages_from(__u64 page)
{
    __u32 count = NATIVE_STACK_PAGES;
    __u8 byte;

    while (count > 1 && bpf_probe_read_user(&byte, 1, (void *)(page + (count - 1ULL) * STACK_PAGE_BYTES)))
        count--;
    return count;
}

static __always_inline bool send_with_pages(const struct event_origin *origin,
                                            const struct native_record *record, const __u32 pages)
{
    struct ring_header *header =
        ring_reserve(RING_BULK, origin, RING_NATIVE, sizeof(*record) + pages * STACK_PAGE_BYTES);
    __u64 page = record->allocated.sp & -(__u64)STACK_PAGE_BYTES;
    __u8 *bytes;

    if (!header)
        return false;
    *(struct native_record *)(header + 1) = *record;
    bytes = (__u8 *)(header + 1) + sizeof(*record);
    for (__u64 i = 0; i < pages; i++) /* one that cannot be read is left as zeroes */
        bpf_probe_read_user(bytes + i * STACK_PAGE_BYTES, STACK_PAGE_BYTES,
                            (void *)(page + i * STACK_PAGE_BYTES));
    ring_submit(RING_BULK, origin, header);
    return true;
}

static __always_inline bool send_allocation(const struct event_origin *origin, struct native_record *record)
{
    __u32 halvings = halvings_for_backlog(origin->slot);
    __u32 pages;

    if (bpf_get_prandom_u32() & ((1U << halvings) - 1))
        return true;
    record->allocated.bytes <<= halvings;
    pages = stack_pages_from(record->allocated.sp & -(__u64)STACK_PAGE_BYTES);
    if (pages <= 2)
        return send_with_pages(origin, record, 2);
    if (pages <= 3)
        return send_with_pages(origin, record, 3);
    return pages <= 5 ? send_with_pages(origin, record, 5)
                      : send_with_pages(origin, record, NATIVE_STACK_PAGES);
}

static __noinline int native_send(const struct event_origin *origin, struct native_record *record)
{
    record->time_ns = bpf_ktime_get_ns();
    record->tid = own_thread_id(bpf_get_current_task_btf());
    if (!(record->news == NATIVE_ALLOCATED ? send_allocation(origin, record)
                                           : send_with_pages(origin, record, 0)))
        __sync_fetch_and_add(&origin->slot->native_lost, 1);
    return 0;
}

static __always_inline bool find_origin(struct event_origin *origin)
{
    __u32 pid = current_process_id_in(self.pid_namespace);
    const __u32 *index = bpf_map_lookup_elem(&targets, &pid);

    *origin =
        (struct event_origin){index ? bpf_map_lookup_elem(&slots, index) : NULL, index ? *index : 0, pid};
    return origin->slot;
}

static __always_inline void send_unmapping(const struct event_origin *origin, __u64 address, __u64 size,
                                           __u64 new_address, __u64 new_size)
{
    struct native_record record = {.news = NATIVE_UNMAPPED, .address = address, .size = size};

    record.unmapped.new_address = new_address;
    record.unmapped.new_size = new_size;
    native_send(origin, &record);
}

static __always_inline void sample_mapping(const struct event_origin *origin, const struct system_call *call)
{
    struct native_record record = {.news = NATIVE_ALLOCATED,
                                   .function = NATIVE_MMAP,
                                   .address = call->result,
                                   .size = call->arguments[1]};
    struct site_load *site =
        &mapping_sites[site_index(call->ip, call->sp, origin->slot_index) % (1 << SITE_BITS)];
    __u32 tick = bpf_ktime_get_ns() >> TICK_SHIFT;
    __u32 load = site_load_at(*site, tick);
    __u64 draw = (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();

    record.allocated.bytes = native_sample_bytes(record.size, load / LOAD_PER_DOUBLING, draw);
    if (!record.allocated.bytes)
        return;
    *site = (struct site_load){load + 1, tick};
    record.allocated.ip = call->ip;
    record.allocated.sp = call->sp;
    record.allocated.fp = call->fp;
    record.allocated.link = call->link;
    native_send(origin, &record);
}

/* Before it is done, since another thread can be given the same addresses as soon as it is. */
SEC("uprobe")
int on_munmap(void *context)
{
    struct system_call call = system_call_of(bpf_get_current_task_btf(), false);
    struct event_origin origin;

    if (call.arguments[0] % STACK_PAGE_BYTES == 0 && find_origin(&origin))
        send_unmapping(&origin, call.arguments[0], call.arguments[1], 0, 0);
    return 0;
}

SEC("uprobe")
int on_mremap(void *context)
{
    struct system_call call = system_call_of(bpf_get_current_task_btf(), true);
    struct event_origin origin;

    if (call.result < (__u64)-MAX_ERRNO && find_origin(&origin))
        send_unmapping(&origin, call.arguments[0], call.arguments[1], call.result, call.arguments[2]);
    return 0;
}

SEC("uprobe")
int on_mmap(void *context)
{
    struct system_call call = system_call_of(bpf_get_current_task_btf(), true);
    struct event_origin origin;

    if (call.result >= (__u64)-MAX_ERRNO || !find_origin(&origin))
        return 0;
    if (call.arguments[3] & MAP_FIXED)
        send_unmapping(&origin, call.result, call.arguments[1], 0, 0);
    /* Without the right to write, it only reserves addresses. */
    if ((call.arguments[3] & MAP_ANONYMOUS) && (call.arguments[2] & PROT_WRITE))
        sample_mapping(&origin, &call);
    return 0;
}
