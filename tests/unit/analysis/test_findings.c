#include <stdlib.h>

#include "trace_script.h"

#include "view/finding_text.h"

static struct script script;
static struct finding findings[FINDING_KINDS];
static char evidence[FINDING_KINDS][512];

/* The names of all findings, each followed by a space. */
static void assert_findings(uint64_t at_ms, const char *expected)
{
    size_t count = findings_of(script_process(&script, at_ms), false, findings);
    char names[256] = "";
    char *end = names;

    for (size_t i = 0; i < count; i++) {
        char *text = finding_text(&findings[i], findings[i].sentence);

        end = stpcpy(stpcpy(end, findings[i].kind->name), " ");
        snprintf(evidence[i], sizeof(evidence[i]), "%s", text);
        assert_null(strchr(text, '{'));
        free(text);
    }
    analysis_free(&script.analysis);
    assert_string_equal(names, expected);
}

/* One in each 100 ms, and each promotes `growth` more than the last. */
static void run_gcs(uint32_t count, uint64_t pause_ms, struct scripted_gc gc, uint64_t growth)
{
    script_begin(&script, "9.0.0", true);
    for (gc.number = 1; gc.number <= count; gc.number++, gc.promoted += growth)
        script_blocking(&script, 100ULL * gc.number - pause_ms, pause_ms, gc);
}

TEST(a_quiet_program_has_none)
{
    run_gcs(20, 9, (struct scripted_gc){.memory_load = 84}, 0);
    assert_findings(2000, "");
}

TEST(a_trace_without_gcs_says_why)
{
    script_begin(&script, "9.0.0", false);
    assert_findings(2000, "no-gcs ");
    assert_non_null(strstr(evidence[0], "either they were off, or no GC ran in its 2.00 s"));
    assert_non_null(strstr(findings[0].remedy.advice, "gctrace run -p PID -o FILE"));

    script_begin(&script, "9.0.0", false);
    script_state(&script, 0, 0);
    assert_findings(2000, "no-gcs ");
    assert_non_null(strstr(evidence[0], "GC events were off"));

    script_begin(&script, "9.0.0", false);
    script_state(&script, 0, LEVEL_INFORMATIONAL);
    assert_findings(2000, "no-gcs ");
    assert_non_null(strstr(evidence[0], "No GC ran"));
}

TEST(induced_gcs_are_the_programs_own)
{
    run_gcs(1, 1, (struct scripted_gc){.reason = REASON_INDUCED}, 0);
    assert_findings(100, "induced ");

    script_begin(&script, "9.0.0", false);
    SEND(&script, Forcing, 1);
    script_blocking(&script, 50, 1, (struct scripted_gc){1, GEN2, .reason = REASON_INDUCED});
    assert_findings(100, "");
}

TEST(much_pause_is_a_tenth_of_the_time_that_was_watched)
{
    run_gcs(9, 50, (struct scripted_gc){0}, 0);
    assert_findings(900, "");
    run_gcs(10, 10, (struct scripted_gc){0}, 0);
    assert_findings(9000, "");
    run_gcs(10, 10, (struct scripted_gc){.gen0.before = 99}, 0);
    script_state(&script, 1000, 0);
    assert_findings(9000, "small-gen0 much-paused ");
    assert_string_equal(evidence[1], "It was paused for 10.0% of the time, and allocated 1.00 GB/s.");
}

TEST(growth_needs_five_full_gcs_and_ten_megabytes)
{
    run_gcs(4, 1, (struct scripted_gc){.generation = GEN2}, 10);
    assert_findings(500, "");
    run_gcs(5, 1, (struct scripted_gc){.generation = GEN2}, 2);
    assert_findings(500, "");
    run_gcs(5, 1, (struct scripted_gc){.generation = GEN2, .promoted = 100}, 3);
    assert_findings(500, "");
    run_gcs(5, 1, (struct scripted_gc){.generation = GEN2}, 3);
    assert_findings(500, "gen2-growth ");
}

TEST(large_objects_must_trigger_three_gcs)
{
    struct scripted_gc gc = {.generation = GEN2, .reason = REASON_ALLOC_LARGE, .large.before = 4};

    run_gcs(2, 1, gc, 0);
    assert_findings(300, "");
    run_gcs(3, 1, gc, 0);
    assert_findings(300, "large-object-churn ");
    assert_non_null(strstr(evidence[0], "12.0 MB"));
}

TEST(memory_load_and_suspension_name_the_worst_gc)
{
    struct scripted_gc gc = {3, .memory_load = 91};

    run_gcs(2, 1, (struct scripted_gc){.memory_load = 85}, 0);
    script.now_ms = 300;
    SEND(&script, GCSuspendEEBegin, SUSPEND_FOR_GC);
    script.now_ms = 305;
    SEND(&script, GCSuspendEEEnd, 0);
    script_start_gc(&script, gc);
    script_end_gc(&script, gc);
    script_restart(&script, 306);
    assert_findings(400, "high-memory-load long-suspension ");
    assert_non_null(strstr(evidence[0], "3 of 3 GCs, and reached 91% at GC 3"));
    assert_non_null(strstr(evidence[1], "1 of 3 GCs, and 5.00 ms at GC 3"));
}

RUN_TESTS(CASE(a_quiet_program_has_none), CASE(a_trace_without_gcs_says_why),
          CASE(induced_gcs_are_the_programs_own), CASE(much_pause_is_a_tenth_of_the_time_that_was_watched),
          CASE(growth_needs_five_full_gcs_and_ten_megabytes), CASE(large_objects_must_trigger_three_gcs),
          CASE(memory_load_and_suspension_name_the_worst_gc))
