/* The kernel's side of a trace: its BPF programs, maps and attachments. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "base/error.h"
#include "gctrace/maps.h"
#include "source/bpf/attachments.h"
#include "source/bpf/mapping_probes.h"
#include "source/bpf/pins.h"

#define MIN_RING_BYTES (128U * 1024)
#define MAX_RING_BYTES (1024U * 1024 * 1024)

struct kernel_options {
    uint32_t ring_bytes;    /* a power of two */
    bool follow;            /* tell of processes that start */
    bool evidence;          /* gather it on pauses */
    bool native;            /* take samples of native allocations */
    uint64_t late_stack_ns; /* how late a thread must be for its stack to be taken */
    uid_t trusted_uids[2];  /* besides root, the owners of libraries that may be attached to */
};

struct kernel {
    struct kernel_options options;
    uint32_t evidence_kinds; /* those that are in use: a bit for each enum evidence_kind */
    struct trace_bpf *skeleton;
    struct bpf_link *evidence_links[8];
    struct trace_maps maps;
    struct target_slot *slots; /* MAX_TARGETS of them, shared with BPF */
    int ring_fds[RING_COUNT];
    struct attachments attachments;
    struct bpf_program *mapping_programs[MAPPING_CALLS];
};

/* Fails, saying what is missing, unless this process may use BPF and steer other processes. */
int kernel_check_rights(struct error *error);

int kernel_check_ring_size(uint64_t bytes, struct error *error);

/* After a failure too, call kernel_close. */
int kernel_open(struct kernel *kernel, const struct kernel_options *options, struct error *error);
void kernel_close(struct kernel *kernel);

/* From here on the process's batches are counted in its slot and delivered. */
int kernel_add_target(struct kernel *kernel, uint32_t pid, uint32_t slot, struct error *error);
void kernel_remove_target(struct kernel *kernel, uint32_t pid, uint32_t slot);

/* Has the target's pause reported in its ring, if it has gone on for long. Without GC events its end will
 * never be told, so it is forgotten. */
void kernel_check_pause(const struct kernel *kernel, uint32_t slot, bool has_gc_events);

static inline bool slot_was_oom_killed(const struct target_slot *slot)
{
    return __atomic_load_n(&slot->mark_flags, __ATOMIC_ACQUIRE) & SLOT_OOM_KILLED;
}

static inline uint64_t slot_kill_limit_bytes(const struct target_slot *slot)
{
    return slot->kill_limit_pages * (uint64_t)getpagesize();
}

/* How many notices of starting processes found their ring full. */
uint64_t kernel_lost_notices(const struct kernel *kernel);
