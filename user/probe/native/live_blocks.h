/* The sampled blocks that have not been freed. Every call of free asks about its block, so the usual answer
 * takes one byte. Any thread may use it at any time, also in a signal handler: it has no lock.
 *
 * A block's address chooses a bucket. Each slot there has a byte of the address's hash as its tag, or 0 while
 * it is vacant. Whoever changes a tag from 0 owns the slot until it sets it back. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define LIVE_BUCKET_BITS 15
#define LIVE_BUCKETS (1U << LIVE_BUCKET_BITS)
#define LIVE_WAYS 16
#define TAGS_PER_WORD 8
#define EACH_BYTE 0x0101010101010101ULL

/* A zeroed one is empty. Only the pages that have been written take memory. */
struct live_blocks {
    _Atomic uint8_t taken[LIVE_BUCKETS]; /* how many slots; small enough to stay in a cache */
    _Atomic uint64_t tags[LIVE_BUCKETS][LIVE_WAYS / TAGS_PER_WORD];
    _Atomic uintptr_t addresses[LIVE_WAYS][LIVE_BUCKETS]; /* the later ways are rarely touched */
    atomic_int count;
};

struct block_hash {
    uint32_t bucket;
    uint8_t tag;
};

static inline struct block_hash block_hash_of(uintptr_t address)
{
    uint64_t product = address * 0x9e3779b97f4a7c15ULL;
    uint64_t hash = (product ^ product >> 32) * 0xd6e8feb86659fd93ULL;

    return (struct block_hash){(uint32_t)(hash >> (64 - LIVE_BUCKET_BITS)), (uint8_t)(hash >> 40) | 0x80};
}

/* False if the block is surely not there. */
static inline bool live_blocks_may_hold(const struct live_blocks *blocks, uintptr_t address)
{
    struct block_hash hash = block_hash_of(address);
    uint64_t low;
    uint64_t high;

    if (!atomic_load_explicit(&blocks->taken[hash.bucket], memory_order_relaxed))
        return false;
    low = atomic_load_explicit(&blocks->tags[hash.bucket][0], memory_order_relaxed) ^ hash.tag * EACH_BYTE;
    high = atomic_load_explicit(&blocks->tags[hash.bucket][1], memory_order_relaxed) ^ hash.tag * EACH_BYTE;
    return (((low - EACH_BYTE) & ~low) | ((high - EACH_BYTE) & ~high)) & EACH_BYTE << 7;
}

/* Returns the id of the block's slot, or 0 if its bucket is full. */
uint32_t live_blocks_add(struct live_blocks *blocks, uintptr_t address);

/* Takes a block out and returns its id, or 0 if it is not there. The id stays taken, so that it can be told
 * of before another block has it: follow with one of the two functions below. */
uint32_t live_blocks_take(struct live_blocks *blocks, uintptr_t address);
void live_blocks_put_back(struct live_blocks *blocks, uint32_t id, uintptr_t address);
void live_blocks_release(struct live_blocks *blocks, uint32_t id);
