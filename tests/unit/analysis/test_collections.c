#include "analysis/allocation_total.h"
#include "trace_script.h"

static struct script script;

static void young(uint64_t at_ms, uint32_t number, uint64_t gen0)
{
    script_blocking(&script, at_ms, 10, (struct scripted_gc){number, .gen0.before = gen0});
}

/* It marks for 10 ms and sweeps for 10, and its pauses take no time. */
static void begin_background(uint64_t at_ms, struct scripted_gc *gc)
{
    gc->generation = GEN2;
    gc->kind = GC_BACKGROUND;
    script_suspend(&script, at_ms, SUSPEND_FOR_GC);
    script_start_gc(&script, *gc);
    script_restart(&script, at_ms);
}

static void sweep(uint64_t at_ms)
{
    script_suspend(&script, at_ms, SUSPEND_FOR_GC_PREP);
    script_restart(&script, at_ms);
}

static void background(uint64_t at_ms, struct scripted_gc gc)
{
    begin_background(at_ms, &gc);
    sweep(at_ms + 10);
    script.now_ms += 10;
    script_end_gc(&script, gc);
}

static struct allocation_total total_at(uint64_t at_ms)
{
    struct allocation_total total = process_allocation(script_process(&script, at_ms));

    analysis_free(&script.analysis);
    return total;
}

TEST(a_launch_counts_from_the_start)
{
    struct allocation_total total;

    script_begin(&script, "9.0.0", true);
    script_blocking(&script, 1000, 10, (struct scripted_gc){1, .gen0 = {50, 2, 5, 1}, .large = {7, 0, 7, 0}});
    script_blocking(&script, 2000, 10,
                    (struct scripted_gc){2, GEN2, .gen0.before = 34, .large = {22, 0, 9, 6}});
    script_blocking(&script, 3000, 10, (struct scripted_gc){3, .gen0.before = 45, .large = {9, 1, 9, 1}});
    total = total_at(3500);
    assert_int_equal(script.gcs[0].allocated.bytes, 55 * MB);
    assert_int_equal(script.gcs[1].allocated.bytes, 45 * MB);
    assert_int_equal(script.gcs[1].allocated.running_ns, MS(990));
    assert_int_equal(script.gcs[2].allocated.large_bytes, 5 * MB);
    assert_int_equal(total.bytes, 150 * MB);
    assert_int_equal(total.span_ns, MS(3000));
    assert_int_equal(total.bytes_per_second, 50 * MB);
}

TEST(the_first_gc_after_a_join_has_older_bytes)
{
    script_begin(&script, "9.0.0", false);
    young(100, 1, 102);
    assert_int_equal(total_at(200).source, ALLOCATION_UNKNOWN);
    assert_false(script.gcs[0].allocated.known);
}

TEST(a_moment_of_a_trace_gives_no_rate)
{
    struct allocation_total total;

    script_begin(&script, "9.0.0", false);
    young(700, 8, 1);
    young(715, 9, 10);
    total = total_at(1400);
    assert_int_equal(total.bytes, 10 * MB);
    assert_int_equal(total.span_ns, MS(15));
    assert_false(total.has_rate);
}

TEST(time_with_the_events_off_is_in_no_divisor)
{
    for (int tells_state = 0; tells_state < 2; tells_state++) {
        const struct process_result *process;

        script_begin(&script, "9.0.0", true);
        young(990, 1, 99);
        if (tells_state) {
            script_state(&script, 1000, 0);
            script_state(&script, 8000, LEVEL_INFORMATIONAL);
        }
        young(8000, 9, 100);
        young(8990, 10, 99);
        process = script_process(&script, 9000);
        assert_int_equal(process->unseen_gcs, 7);
        assert_int_equal(process_watched_ns(process), MS(2000));
        assert_float_equal(process_paused_percent(process), 1.5, 0.001);
        assert_int_equal(total_at(9000).bytes_per_second, 100 * MB);
    }
}

TEST(a_pause_that_is_open_when_the_events_go_off_is_dropped)
{
    script_begin(&script, "9.0.0", true);
    script_suspend(&script, 100, SUSPEND_FOR_GC);
    script_start_gc(&script, (struct scripted_gc){.number = 1});
    script_end_gc(&script, (struct scripted_gc){.number = 1});
    SEND(&script, PauseOngoing, 1);
    assert_int_not_equal(script_process(&script, 1200)->open_pause.begin_ns, 0);
    script_state(&script, 1500, 0);
    assert_int_equal(script_process(&script, 1500)->open_pause.begin_ns, 0);
    SEND(&script, PauseOngoing, 1);
    assert_int_equal(script_process(&script, 2500)->open_pause.begin_ns, 0);
    script_state(&script, 9000, LEVEL_INFORMATIONAL);
    script_restart(&script, 9001);
    assert_int_equal(script_process(&script, 9002)->totals.pause_ns, 0);
    analysis_free(&script.analysis);
}

TEST(gen0_counts_once_however_many_background_gcs_it_lives_through)
{
    script_begin(&script, "9.0.0", true);
    for (uint32_t number = 1; number <= 10; number++)
        background(100ULL * number,
                   (struct scripted_gc){number, .gen0 = {10ULL * number, 0, 10ULL * number + 2}});
    young(1100, 11, 110);
    assert_int_equal(total_at(1110).bytes, 110 * MB);
}

TEST(what_a_background_gc_sweeps_counts_and_its_estimate_is_stated)
{
    struct allocation_total total;

    script_begin(&script, "9.0.0", true);
    background(80, (struct scripted_gc){1, .gen0 = {80, 0, 100, 30}});
    young(140, 2, 110);
    total = total_at(150);
    assert_int_equal(total.estimated_bytes, 4 * MB);
    assert_int_equal(total.bytes - total.estimated_bytes, 140 * MB);
}

TEST(gcs_within_a_background_gc_leave_the_large_objects_to_it)
{
    struct scripted_gc outer = {1, .gen0.before = 20, .large = {30, 0, 30, 25}};

    script_begin(&script, "9.0.0", true);
    begin_background(100, &outer);
    script_blocking(&script, 110, 1,
                    (struct scripted_gc){2, .kind = GC_FOREGROUND, .gen0.before = 25, .large = {20, 0, 20}});
    sweep(120);
    script_blocking(
        &script, 130, 1,
        (struct scripted_gc){3, .kind = GC_FOREGROUND, .gen0.before = 8, .large = {30, 28, 30, 28}});
    script_end_gc(&script, outer);
    script_blocking(&script, 200, 1, (struct scripted_gc){4, .gen0.before = 7, .large = {30, 15, 30, 15}});
    assert_int_equal(total_at(201).bytes, (25 + 8 + 7 + 30 + 10) * MB);
    assert_int_equal(script.gcs[2].gc.number, 1);
    assert_int_equal(script.gcs[2].allocated.bytes, 30 * MB);
}

TEST(before_net9_a_background_gc_hides_large_objects)
{
    static const char *const versions[] = {"8.0.1", "9.0.1"};

    for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
        script_begin(&script, versions[i], true);
        background(100, (struct scripted_gc){1, .large = {50, 0, 50, 50}});
        assert_int_equal(total_at(120).bytes, (i ? 50 : 60) * MB);
    }
}

TEST(samples_give_the_total_of_the_whole_trace)
{
    struct allocation_total total;

    script_begin(&script, "8.0.1", false);
    script_state(&script, 0, LEVEL_VERBOSE);
    script_tick(&script, 100, HEAP_SMALL, 3);
    young(200, 5, 100);
    script_tick(&script, 300, HEAP_SMALL, 100);
    young(400, 6, 100);
    script_tick(&script, 500, HEAP_LARGE, 7);
    script_state(&script, 1000, LEVEL_INFORMATIONAL);
    total = total_at(5000);
    assert_int_equal(total.source, ALLOCATION_BY_SAMPLES);
    assert_int_equal(total.bytes_per_second, 110 * MB);
}

TEST(samples_are_held_against_the_sizes)
{
    static const struct {
        uint32_t sampled;
        uint64_t total;
    } cases[] = {{400, 150}, {101, 301}, {20, 100}};

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        script_begin(&script, "8.0.1", true);
        script_tick(&script, 100, HEAP_SMALL, cases[i].sampled);
        young(200, 1, 100);
        script_tick(&script, 300, HEAP_SMALL, 200);
        assert_int_equal(total_at(400).bytes, cases[i].total * MB);
    }
}

TEST(a_gc_that_gctrace_forces_is_not_the_programs)
{
    script_begin(&script, "9.0.0", false);
    SEND(&script, Forcing, 2);
    for (uint32_t number = 1; number <= 3; number++)
        script_blocking(
            &script, 100ULL * number, 1,
            (struct scripted_gc){number, GEN2, .reason = number == 3 ? REASON_GCTRACE : REASON_INDUCED});
    analysis_free(&script.analysis);
    assert_string_equal(reason_name(script.gcs[0].gc.reason), "Induced");
    assert_string_equal(reason_name(script.gcs[1].gc.reason), "gctrace");
    assert_string_equal(condemned_cause(condemned_cause_of(&script.gcs[1])).name, "gctrace");
    assert_string_equal(reason_name(script.gcs[2].gc.reason), "unknown");
}

TEST(only_a_blocking_gc_promotes_in_its_pause)
{
    script_begin(&script, "9.0.0", false);
    background(100, (struct scripted_gc){1, .promoted = 120});
    script_blocking(&script, 200, 1, (struct scripted_gc){2, .promoted = 120});
    analysis_free(&script.analysis);
    assert_int_equal(collection_promoted_in_pause(&script.gcs[0]), UINT64_MAX);
    assert_int_equal(collection_promoted_in_pause(&script.gcs[1]), 120 * MB);
}

RUN_TESTS(CASE(a_launch_counts_from_the_start), CASE(the_first_gc_after_a_join_has_older_bytes),
          CASE(a_moment_of_a_trace_gives_no_rate), CASE(time_with_the_events_off_is_in_no_divisor),
          CASE(a_pause_that_is_open_when_the_events_go_off_is_dropped),
          CASE(gen0_counts_once_however_many_background_gcs_it_lives_through),
          CASE(what_a_background_gc_sweeps_counts_and_its_estimate_is_stated),
          CASE(gcs_within_a_background_gc_leave_the_large_objects_to_it),
          CASE(before_net9_a_background_gc_hides_large_objects),
          CASE(samples_give_the_total_of_the_whole_trace), CASE(samples_are_held_against_the_sizes),
          CASE(a_gc_that_gctrace_forces_is_not_the_programs), CASE(only_a_blocking_gc_promotes_in_its_pause))
