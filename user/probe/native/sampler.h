/* Decides which allocations are samples, and tells of them and of their ends. It runs inside malloc and free,
 * under any lock and in any signal handler. So it takes no lock, allocates nothing, makes no system call and
 * walks no stack: BPF copies the stack, and the loader unwinds that. */
#pragma once

#include "gctrace/native.h"
#include "probe/native/live_blocks.h"

#define GENERATOR_BITS 8

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what threads write has cache lines of its own
struct native_sampler {
    /* NULL while sampling is off. The memory is never unmapped, since a thread may be anywhere in its use. */
    struct live_blocks *_Atomic blocks;
    void (*send)(const struct native_record *record);
    _Atomic uint64_t loads;
    _Atomic uint32_t tick;

    _Alignas(64) atomic_int all_load; /* of all sites together */
    /* GCC does not align the atomic structs of an array, and arm64 faults on such a one. */
    _Alignas(sizeof(struct site_load)) _Atomic struct site_load sites[1 << SITE_BITS];
    /* The library cannot have `__thread`. Threads that share one of these only repeat a number now and then.
     */
    struct {
        _Alignas(64) _Atomic uint64_t state;
    } generators[1 << GENERATOR_BITS];
};

struct native_call {
    enum native_function function;
    void *block;
    uint64_t size;
    void *const
        *frame; /* of the function that was called: the caller's frame pointer, then the return address */
    void *sp;
};

void sampler_seed(struct native_sampler *sampler, uint64_t seed);

/* About every 100 ms. */
void sampler_tick(struct native_sampler *sampler);

/* Knuth's linear congruential generator, of which only the high bits are used. */
static inline uint64_t sampler_draw(struct native_sampler *sampler)
{
    uint64_t thread = (uintptr_t)__builtin_thread_pointer() * 0x9e3779b97f4a7c15ULL;
    _Atomic uint64_t *state = &sampler->generators[thread >> (64 - GENERATOR_BITS)].state;
    uint64_t draw =
        atomic_load_explicit(state, memory_order_relaxed) * 6364136223846793005ULL + 1442695040888963407ULL;

    atomic_store_explicit(state, draw, memory_order_relaxed);
    return draw;
}

/* For a call whose draw would make it a sample at the shortest interval. */
void sampler_consider(struct native_sampler *sampler, struct live_blocks *blocks,
                      const struct native_call *call, uint64_t draw);

/* For an id from live_blocks_take, which may be 0. */
void sampler_end(struct native_sampler *sampler, struct live_blocks *blocks, uint32_t id, const void *block);
