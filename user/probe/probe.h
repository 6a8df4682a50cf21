/* The whole state of the probe library. There is one per process, and it is never torn down. */
#pragma once

#include "probe/boundaries.h"
#include "probe/consumers.h"
#include "probe/forcing.h"
#include "probe/gc/counted_bytes.h"
#include "probe/gc/gc_heap.h"
#include "probe/gc/out_of_memory.h"
#include "probe/gc/tick_cycle.h"
#include "probe/sessions.h"
#include "probe/stacks/threads.h"
#include "probe/staging.h"
#include "probe/usdt_probes.h"

#define MAX_PROVIDER_HANDLES 32

struct probe {
    struct staging staging;
    struct sessions sessions;
    struct consumers consumers;
    struct boundaries boundaries;
    struct counted_bytes counted_bytes;
    struct forcing forcing;
    struct gc_heap gc_heap;
    struct out_of_memory out_of_memory;
    struct usdt_probes usdt_probes;
    struct threads threads;
    struct tick_cycle tick_cycle;
    struct unloads unloads;
    pid_t pid;

    /* The runtime names a provider by a pointer. Each entry is one, with an `enum provider` in its low bits.
     */
    _Atomic uintptr_t provider_handles[MAX_PROVIDER_HANDLES];

    /* What the event callback reads. */
    atomic_bool has_loaders;
    atomic_bool wants_stacks;
    atomic_bool wants_movement;
    atomic_bool paused;
    atomic_bool exiting;
    atomic_bool runtime_started;

    atomic_bool is_deferred; /* steering is to be tried again */
    bool bypasses_managed_provider;
    uint32_t attached_probes; /* as the steering thread last saw them */

    /* Futexes: requests to bring the runtime in line with the consumers, and the last one carried out. */
    _Atomic uint32_t steer_requested;
    _Atomic uint32_t steer_done;
};
