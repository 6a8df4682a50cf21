#include "probe/native/live_blocks.h"

static unsigned shift_of(unsigned way)
{
    return way % TAGS_PER_WORD * 8;
}

static uint32_t id_of(uint32_t bucket, unsigned way)
{
    return way * LIVE_BUCKETS + bucket + 1;
}

uint32_t live_blocks_add(struct live_blocks *blocks, uintptr_t address)
{
    struct block_hash hash = block_hash_of(address);

    for (unsigned way = 0; way < LIVE_WAYS; way++) {
        _Atomic uint64_t *word = &blocks->tags[hash.bucket][way / TAGS_PER_WORD];
        uint64_t tags = atomic_load(word);

        while (!(uint8_t)(tags >> shift_of(way))) {
            if (atomic_compare_exchange_weak(word, &tags, tags | (uint64_t)hash.tag << shift_of(way))) {
                atomic_store(&blocks->addresses[way][hash.bucket], address);
                atomic_fetch_add(&blocks->taken[hash.bucket], 1);
                atomic_fetch_add(&blocks->count, 1);
                return id_of(hash.bucket, way);
            }
        }
    }
    return 0;
}

uint32_t live_blocks_take(struct live_blocks *blocks, uintptr_t address)
{
    struct block_hash hash = block_hash_of(address);

    for (unsigned way = 0; way < LIVE_WAYS; way++) {
        uint64_t tags = atomic_load(&blocks->tags[hash.bucket][way / TAGS_PER_WORD]);
        uintptr_t expected = address;

        if ((uint8_t)(tags >> shift_of(way)) == hash.tag &&
            atomic_compare_exchange_strong(&blocks->addresses[way][hash.bucket], &expected, 0))
            return id_of(hash.bucket, way);
    }
    return 0;
}

void live_blocks_put_back(struct live_blocks *blocks, uint32_t id, uintptr_t address)
{
    atomic_store(&blocks->addresses[(id - 1) / LIVE_BUCKETS][(id - 1) % LIVE_BUCKETS], address);
}

void live_blocks_release(struct live_blocks *blocks, uint32_t id)
{
    unsigned way = (id - 1) / LIVE_BUCKETS;

    atomic_fetch_and(&blocks->tags[(id - 1) % LIVE_BUCKETS][way / TAGS_PER_WORD],
                     ~(0xffULL << shift_of(way)));
    atomic_fetch_sub(&blocks->taken[(id - 1) % LIVE_BUCKETS], 1);
    atomic_fetch_sub(&blocks->count, 1);
}
