#include "unit.h"

#include <stdlib.h>

#include "probe/native/sampler.h"

#define SIZES 4

static struct {
    uint64_t bytes[SIZES];
    uint64_t samples;
    uint64_t unfollowed;
} sent;

/* A call's function says which size it was. */
static void take_record(const struct native_record *record)
{
    if (record->news != NATIVE_ALLOCATED)
        return;
    sent.bytes[record->function] += record->allocated.bytes;
    sent.samples++;
    sent.unfollowed += !record->id;
}

static void allocate(struct native_sampler *sampler, struct live_blocks *blocks, unsigned kind,
                     uintptr_t address, uint64_t size)
{
    void *const frame[2] = {NULL, (void *)0x1000};
    uint64_t draw = sampler_draw(sampler);

    if (draw >> (64 - NATIVE_INTERVAL_BITS) < size)
        sampler_consider(sampler, blocks, &(struct native_call){kind, (void *)address, size, frame, NULL},
                         draw);
}

TEST(samples_add_up_to_the_bytes_however_busy_their_site_is_and_stay_few)
{
    static const uint64_t sizes[SIZES] = {24, 3000, 70000, 5000000};
    static struct native_sampler sampler = {.send = take_record};
    struct live_blocks *blocks = calloc(1, sizeof(*blocks));
    const uint64_t rounds = 4000000;

    memset(&sent, 0, sizeof(sent));
    for (size_t i = 0; i < ARRAY_SIZE(sampler.generators); i++)
        sampler.generators[i].state = 1; /* which one a thread has depends on its address */
    for (uint64_t round = 0; round < rounds; round++) {
        for (unsigned kind = 0; kind < SIZES; kind++) {
            allocate(&sampler, blocks, kind, 16, sizes[kind]);
            sampler_end(&sampler, blocks, live_blocks_take(blocks, 16), NULL);
        }
        if (round % 100000 == 0)
            sampler_tick(&sampler);
    }
    for (unsigned kind = 0; kind < SIZES; kind++)
        assert_in_range(sent.bytes[kind], sizes[kind] * rounds / 10 * 9, sizes[kind] * rounds / 10 * 11);
    assert_in_range(sent.samples, 4000, 50000);
    assert_int_equal(blocks->count, 0);
    free(blocks);
}

TEST(the_table_is_bounded_and_finds_exactly_what_it_holds)
{
    const uint32_t capacity = LIVE_BUCKETS * LIVE_WAYS;
    struct live_blocks *blocks = calloc(1, sizeof(*blocks));
    uint32_t *ids = calloc(2ULL * capacity, sizeof(*ids));
    uint32_t held = 0;

    for (uint32_t i = 0; i < 2 * capacity; i++) {
        ids[i] = live_blocks_add(blocks, 0x7f0000000000 + 4096ULL * i);
        held += ids[i] != 0;
        if (i == capacity / 8)
            assert_int_equal(held, i + 1);
    }
    assert_in_range(held, capacity / 100 * 99, capacity);
    for (uint32_t i = 0; i < 2 * capacity; i++) {
        uintptr_t address = 0x7f0000000000 + 4096ULL * i;

        assert_true(!ids[i] || live_blocks_may_hold(blocks, address));
        assert_int_equal(live_blocks_take(blocks, address), ids[i]);
        if (ids[i])
            live_blocks_release(blocks, ids[i]);
    }
    assert_int_equal(blocks->count, 0);
    assert_false(live_blocks_may_hold(blocks, 0x7f0000000000));
    free(ids);
    free(blocks);
}

TEST(a_sample_that_finds_no_room_is_sent_without_an_id)
{
    static struct native_sampler sampler = {.send = take_record};
    struct live_blocks *blocks = calloc(1, sizeof(*blocks));

    memset(&sent, 0, sizeof(sent));
    for (int i = 0; i < LIVE_WAYS + 3; i++)
        allocate(&sampler, blocks, 0, 16, NATIVE_INTERVAL_BYTES);
    assert_int_equal(sent.samples, LIVE_WAYS + 3);
    assert_int_equal(sent.unfollowed, 3);
    free(blocks);
}

RUN_TESTS(CASE(samples_add_up_to_the_bytes_however_busy_their_site_is_and_stay_few),
          CASE(the_table_is_bounded_and_finds_exactly_what_it_holds),
          CASE(a_sample_that_finds_no_room_is_sent_without_an_id))
