#include "probe/native/sampler.h"

#include "base/util.h"
#include "gctrace/batch.h"

/* When many sites are busy, each sample adds more to its site's load, until all of them together settle at
 * 1,000 samples a second. */
#define ALL_LOAD_OFF_PER_TICK 100
#define ALL_LOAD_PER_STEP 8192
/* The interval doubles as the table fills, so it takes hundreds of gigabytes to fill it. */
#define LIVE_BLOCKS_PER_DOUBLING 32768

void sampler_seed(struct native_sampler *sampler, uint64_t seed)
{
    for (size_t i = 0; i < ARRAY_SIZE(sampler->generators); i++) {
        seed = (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9ULL + 1;
        atomic_store(&sampler->generators[i].state, seed);
    }
    for (size_t i = 0; i < ARRAY_SIZE(sampler->sites); i++)
        atomic_store(&sampler->sites[i], (struct site_load){0});
    atomic_store(&sampler->all_load, 0);
}

void sampler_tick(struct native_sampler *sampler)
{
    int load = atomic_load(&sampler->all_load);

    atomic_fetch_add(&sampler->tick, 1);
    atomic_fetch_sub(&sampler->all_load, load < ALL_LOAD_OFF_PER_TICK ? load : ALL_LOAD_OFF_PER_TICK);
}

static uint32_t not_negative(const atomic_int *number)
{
    int value = atomic_load_explicit(number, memory_order_relaxed);

    return value > 0 ? (uint32_t)value : 0;
}

void sampler_consider(struct native_sampler *sampler, struct live_blocks *blocks,
                      const struct native_call *call, uint64_t draw)
{
    uintptr_t ip = (uintptr_t)call->frame[1];
    _Atomic struct site_load *site =
        &sampler->sites[site_index(ip, (uintptr_t)call->sp, (uint32_t)__builtin_clzll(call->size))];
    uint32_t tick = atomic_load_explicit(&sampler->tick, memory_order_relaxed);
    uint32_t load = site_load_at(atomic_load_explicit(site, memory_order_relaxed), tick);
    uint64_t bytes = native_sample_bytes(
        call->size, load / LOAD_PER_DOUBLING + not_negative(&blocks->count) / LIVE_BLOCKS_PER_DOUBLING, draw);

    if (!bytes)
        return;
    load += 1 + not_negative(&sampler->all_load) / ALL_LOAD_PER_STEP;
    atomic_store_explicit(site, ((struct site_load){load, tick}), memory_order_relaxed);
    atomic_fetch_add(&sampler->all_load, 1);
    sampler->send(&(struct native_record){
        .kind = BATCH_NATIVE,
        .news = NATIVE_ALLOCATED,
        .function = (uint8_t)call->function,
        .id = live_blocks_add(blocks, (uintptr_t)call->block),
        .address = (uintptr_t)call->block,
        .size = call->size,
        .allocated = {bytes, ip, (uintptr_t)call->sp, (uintptr_t)call->frame[0], 0,
                      atomic_load(&sampler->loads)},
    });
}

void sampler_end(struct native_sampler *sampler, struct live_blocks *blocks, uint32_t id, const void *block)
{
    if (!id)
        return;
    sampler->send(&(struct native_record){
        .kind = BATCH_NATIVE, .news = NATIVE_FREED, .id = id, .address = (uintptr_t)block});
    live_blocks_release(blocks, id);
}
