#include "../unit.h"

#include <stdlib.h>

#include "analysis/causes/causes.h"

#define DELAY(state) (THREAD_##state - FIRST_DELAY)

static uint64_t any_time_ns(uint64_t *seed)
{
    return random_below(seed, 3) ? random_next(seed) >> (24 + random_below(seed, 40)) : 0;
}

TEST(shares_sum_to_the_pause_whatever_the_evidence)
{
    uint64_t seed = 5;

    for (int round = 0; round < 100000; round++) {
        struct pause_lengths lengths = {any_time_ns(&seed), any_time_ns(&seed), any_time_ns(&seed)};
        struct evidence evidence = {
            .times = {.work_ns = any_time_ns(&seed),
                      .stopped_ns = {any_time_ns(&seed), any_time_ns(&seed), any_time_ns(&seed)}}};
        struct explanation explanation;
        uint64_t sum_ns = 0;

        for (int phase = 0; phase < PHASE_COUNT; phase++)
            for (int delay = 0; delay < DELAY_COUNT; delay++)
                evidence.times.delay_ns[phase][delay] = any_time_ns(&seed);
        explanation = explain(lengths, &evidence, (uint32_t)random_below(&seed, ALL_EVIDENCE + 1));
        for (int share = 0; share < SHARE_COUNT; share++)
            sum_ns += explanation.share_ns[share];
        assert_int_equal(sum_ns, lengths.pause_ns);
        assert_true(explanation.share_ns[SHARE_THROTTLED] <= evidence_delay_ns(&evidence, THREAD_THROTTLED));
        assert_true(explanation.share_ns[SHARE_WORK] <= evidence.times.work_ns);
    }
}

TEST(a_suspension_that_was_throttled_is_the_quotas)
{
    struct evidence evidence = {.times.work_ns = NS_PER_MS};
    struct pause_lengths lengths = {.pause_ns = 81 * NS_PER_MS, .suspend_ns = 80 * NS_PER_MS};

    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_SLOW_SUSPEND);
    evidence.times.delay_ns[PHASE_SUSPENDING][DELAY(THROTTLED)] = 75 * NS_PER_MS;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_CPU_QUOTA);
}

TEST(waiting_for_a_cpu_does_not_lengthen_the_wait_for_a_thread_that_sleeps)
{
    struct evidence evidence = {.times.delay_ns[PHASE_SUSPENDING][DELAY(WAITING)] = 70 * NS_PER_MS,
                                .late = {.name = "holder", .late_ns = 78 * NS_PER_MS}};
    struct pause_lengths lengths = {.pause_ns = 81 * NS_PER_MS, .suspend_ns = 80 * NS_PER_MS};

    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_SLOW_SUSPEND);
    assert_int_equal(explain(lengths, &evidence, 0).share_ns[SHARE_CPU_WAIT], 2 * NS_PER_MS);
    evidence.late.state = THREAD_WAITING;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_CPU_CONTENTION);
}

TEST(a_stop_in_any_phase_is_the_cause)
{
    const struct pause_lengths lengths[PHASE_COUNT] = {
        {NS_PER_S, 990 * NS_PER_MS, 0}, {NS_PER_S, 0, 0}, {NS_PER_S, 0, 990 * NS_PER_MS}};

    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        struct evidence evidence = {.times.work_ns = 10 * NS_PER_MS};

        evidence.times.stopped_ns[phase] = 980 * NS_PER_MS;
        assert_int_equal(explain(lengths[phase], &evidence, 0).cause, CAUSE_STOPPED);
        assert_int_equal(explain(lengths[phase], &evidence, 0).share_ns[SHARE_STOPPED], 980 * NS_PER_MS);
    }
}

TEST(a_quick_suspension_is_not_slow_though_it_is_most_of_the_pause)
{
    struct evidence evidence = {.times.work_ns = 20 * NS_PER_US};
    struct pause_lengths lengths = {.pause_ns = 100 * NS_PER_US, .suspend_ns = 80 * NS_PER_US};

    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_GC_WORK);
}

TEST(major_faults_are_pressure_only_with_more_to_show)
{
    struct evidence evidence = {.times.delay_ns[PHASE_COLLECTING][DELAY(FAULTING)] = 9 * NS_PER_MS};
    struct pause_lengths lengths = {.pause_ns = 10 * NS_PER_MS};

    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_UNEXPLAINED);
    evidence.memory.limit_bytes = 100000;
    evidence.memory.usage_bytes = 95000;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_MEMORY_PRESSURE);
    evidence.memory.usage_bytes = 50000;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_UNEXPLAINED);
    evidence.times.delay_ns[PHASE_COLLECTING][DELAY(FAULTING)] = lengths.pause_ns = NS_PER_S;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_MEMORY_PRESSURE);
}

TEST(reclaim_of_over_a_third_of_the_work_is_the_cause)
{
    struct evidence evidence = {.times.work_ns = 6 * NS_PER_MS};
    struct pause_lengths lengths = {.pause_ns = 10 * NS_PER_MS};

    evidence.times.delay_ns[PHASE_COLLECTING][DELAY(RECLAIMING)] = 2 * NS_PER_MS;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_GC_WORK);
    evidence.times.delay_ns[PHASE_COLLECTING][DELAY(RECLAIMING)] = 2 * NS_PER_MS + 1;
    assert_int_equal(explain(lengths, &evidence, 0).cause, CAUSE_MEMORY_PRESSURE);
}

RUN_TESTS(CASE(a_stop_in_any_phase_is_the_cause),
          CASE(waiting_for_a_cpu_does_not_lengthen_the_wait_for_a_thread_that_sleeps),
          CASE(reclaim_of_over_a_third_of_the_work_is_the_cause),
          CASE(shares_sum_to_the_pause_whatever_the_evidence),
          CASE(a_suspension_that_was_throttled_is_the_quotas),
          CASE(a_quick_suspension_is_not_slow_though_it_is_most_of_the_pause),
          CASE(major_faults_are_pressure_only_with_more_to_show))
