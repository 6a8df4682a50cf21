/* BPF's sharing out of a pause's time, compiled for user space, against a count of every nanosecond.
 * BPF has an `saturating_sub` of its own. */
#define saturating_sub bpf_excess
#include "../../bpf/phase_times.bpf.h"
#undef saturating_sub

#include "unit.h"

#define THREADS 6

static uint64_t sum_ns(const struct phase_times *times, uint32_t state, uint64_t now_ns)
{
    return phase_times_sum_ns(times, highest_state(times->counts), state, now_ns);
}

static uint64_t all_ns(const struct phase_times *times, uint64_t now_ns)
{
    uint64_t total_ns = 0;

    for (uint32_t state = 0; state < THREAD_STATE_COUNT; state++)
        total_ns += sum_ns(times, state, now_ns);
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
        struct phase_times times;

        phase_times_begin(&times, began_ns);
        for (; now_ns < began_ns + 2000; now_ns++) {
            uint32_t *moved = &states[random_below(&seed, THREADS)];
            uint32_t next =
                random_below(&seed, 8) ? *moved : (uint32_t)random_below(&seed, THREAD_STATE_COUNT);
            uint32_t highest = THREAD_SLEEPING;

            phase_times_move(&times, *moved, next, now_ns);
            *moved = next;
            for (int i = 0; i < THREADS; i++)
                highest = states[i] > highest && states[i] != THREAD_BLOCKED ? states[i] : highest;
            expected_ns[highest]++;
        }
        for (uint32_t each = 0; each < THREAD_STATE_COUNT; each++)
            assert_int_equal(sum_ns(&times, each, now_ns), expected_ns[each]);
    }
}

TEST(a_change_in_the_past_has_effect_only_from_the_last_change_on)
{
    struct phase_times times;

    phase_times_begin(&times, 0);
    phase_times_move(&times, THREAD_RUNNING, THREAD_WAITING, 50);
    phase_times_move(&times, THREAD_SLEEPING, THREAD_THROTTLED, 20);
    assert_int_equal(sum_ns(&times, THREAD_RUNNING, 100), 50);
    assert_int_equal(sum_ns(&times, THREAD_THROTTLED, 100), 50);
}

TEST(a_wait_that_is_found_late_counts_where_no_delay_has)
{
    struct phase_times_note note;
    struct phase_times times;

    /* One thread runs throughout, but for a throttle from 40 to 70. Another slept from 10, and waited
     * from 30. */
    phase_times_begin(&times, 0);
    phase_times_note(&times, 10, &note);
    phase_times_move(&times, THREAD_RUNNING, THREAD_THROTTLED, 40);
    phase_times_move(&times, THREAD_THROTTLED, THREAD_RUNNING, 70);
    phase_times_amend(&times, &note, 0, 70, 100);
    assert_int_equal(sum_ns(&times, THREAD_THROTTLED, 100), 30);
    assert_int_equal(sum_ns(&times, THREAD_WAITING, 100), 40);
    assert_int_equal(sum_ns(&times, THREAD_RUNNING, 100), 30);
}

TEST(delays_on_a_cpu_take_no_more_than_the_time_that_was_free_of_delay)
{
    struct phase_times times;

    phase_times_begin(&times, 0);
    phase_times_move(&times, THREAD_SLEEPING, THREAD_RUNNING, 0);
    phase_times_add_delays(&times, 30, 5, 50);
    phase_times_add_delays(&times, 20, 20, 60); /* of the other thread */
    phase_times_move(&times, THREAD_RUNNING, THREAD_THROTTLED, 70);
    phase_times_add_delays(&times, 20, 0, 90);
    assert_int_equal(sum_ns(&times, THREAD_FAULTING, 100), 50);
    assert_int_equal(sum_ns(&times, THREAD_WAITING, 100), 10);
    assert_int_equal(sum_ns(&times, THREAD_RUNNING, 100), 10);
    assert_int_equal(all_ns(&times, 100), 100);
}

TEST(thousands_of_threads_in_one_state_do_not_spill_into_the_next)
{
    struct phase_times times;

    phase_times_begin(&times, 0);
    for (int i = 0; i < 4095; i++)
        phase_times_move(&times, THREAD_SLEEPING, THREAD_WAITING, 10);
    assert_int_equal(sum_ns(&times, THREAD_WAITING, 30), 20);
}

RUN_TESTS(CASE(each_instant_belongs_to_the_highest_state_of_any_thread),
          CASE(a_change_in_the_past_has_effect_only_from_the_last_change_on),
          CASE(a_wait_that_is_found_late_counts_where_no_delay_has),
          CASE(delays_on_a_cpu_take_no_more_than_the_time_that_was_free_of_delay),
          CASE(thousands_of_threads_in_one_state_do_not_spill_into_the_next))
