/* BPF's sharing out of a pause's time, compiled for user space, against a count of every nanosecond.
 * BPF has an `excess` of its own. */
#define excess bpf_excess
#include "../../bpf/tally.bpf.h"
#undef excess

#include "unit.h"

#define THREADS 6

static uint64_t sum_ns(const struct tally *tally, uint32_t state, uint64_t now_ns)
{
    return tally_sum_ns(tally, highest_state(tally->counts), state, now_ns);
}

static uint64_t all_ns(const struct tally *tally, uint64_t now_ns)
{
    uint64_t total_ns = 0;

    for (uint32_t state = 0; state < THREAD_STATE_COUNT; state++)
        total_ns += sum_ns(tally, state, now_ns);
    return total_ns;
}

TEST(each_instant_belongs_to_the_highest_state_of_any_thread)
{
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        uint32_t states[THREADS] = {THREAD_RUNNING};
        uint64_t expected_ns[THREAD_STATE_COUNT] = {0};
        uint64_t began_ns = random_below(&seed, 1000);
        uint64_t now_ns = began_ns;
        struct tally tally;

        tally_begin(&tally, began_ns);
        for (; now_ns < began_ns + 2000; now_ns++) {
            uint32_t *moved = &states[random_below(&seed, THREADS)];
            uint32_t next =
                random_below(&seed, 8) ? *moved : (uint32_t)random_below(&seed, THREAD_STATE_COUNT);
            uint32_t highest = THREAD_SLEEPING;

            tally_move(&tally, *moved, next, now_ns);
            *moved = next;
            for (int i = 0; i < THREADS; i++)
                highest = states[i] > highest && states[i] != THREAD_BLOCKED ? states[i] : highest;
            expected_ns[highest]++;
        }
        for (uint32_t each = 0; each < THREAD_STATE_COUNT; each++)
            assert_int_equal(sum_ns(&tally, each, now_ns), expected_ns[each]);
    }
}

TEST(a_change_in_the_past_has_effect_only_from_the_last_change_on)
{
    struct tally tally;

    tally_begin(&tally, 0);
    tally_move(&tally, THREAD_RUNNING, THREAD_WAITING, 50);
    tally_move(&tally, THREAD_SLEEPING, THREAD_THROTTLED, 20);
    assert_int_equal(sum_ns(&tally, THREAD_RUNNING, 100), 50);
    assert_int_equal(sum_ns(&tally, THREAD_THROTTLED, 100), 50);
}

TEST(a_wait_that_is_found_late_counts_where_no_delay_has)
{
    struct tally_note note;
    struct tally tally;

    /* One thread runs throughout, but for a throttle from 40 to 70. Another slept from 10, and waited
     * from 30. */
    tally_begin(&tally, 0);
    tally_note(&tally, 10, &note);
    tally_move(&tally, THREAD_RUNNING, THREAD_THROTTLED, 40);
    tally_move(&tally, THREAD_THROTTLED, THREAD_RUNNING, 70);
    tally_amend(&tally, &note, 0, 70, 100);
    assert_int_equal(sum_ns(&tally, THREAD_THROTTLED, 100), 30);
    assert_int_equal(sum_ns(&tally, THREAD_WAITING, 100), 40);
    assert_int_equal(sum_ns(&tally, THREAD_RUNNING, 100), 30);
}

TEST(delays_on_a_cpu_take_no_more_than_the_time_that_was_free_of_delay)
{
    struct tally tally;

    tally_begin(&tally, 0);
    tally_move(&tally, THREAD_SLEEPING, THREAD_RUNNING, 0);
    tally_add_delays(&tally, 30, 5, 50);
    tally_add_delays(&tally, 20, 20, 60); /* of the other thread */
    tally_move(&tally, THREAD_RUNNING, THREAD_THROTTLED, 70);
    tally_add_delays(&tally, 20, 0, 90);
    assert_int_equal(sum_ns(&tally, THREAD_FAULTING, 100), 50);
    assert_int_equal(sum_ns(&tally, THREAD_WAITING, 100), 10);
    assert_int_equal(sum_ns(&tally, THREAD_RUNNING, 100), 10);
    assert_int_equal(all_ns(&tally, 100), 100);
}

TEST(thousands_of_threads_in_one_state_do_not_spill_into_the_next)
{
    struct tally tally;

    tally_begin(&tally, 0);
    for (int i = 0; i < 4095; i++)
        tally_move(&tally, THREAD_SLEEPING, THREAD_WAITING, 10);
    assert_int_equal(sum_ns(&tally, THREAD_WAITING, 30), 20);
}

RUN_TESTS(CASE(each_instant_belongs_to_the_highest_state_of_any_thread),
          CASE(a_change_in_the_past_has_effect_only_from_the_last_change_on),
          CASE(a_wait_that_is_found_late_counts_where_no_delay_has),
          CASE(delays_on_a_cpu_take_no_more_than_the_time_that_was_free_of_delay),
          CASE(thousands_of_threads_in_one_state_do_not_spill_into_the_next))
