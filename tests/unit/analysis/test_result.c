#include <stdlib.h>

#include "trace_script.h"

#include "analysis/advice/findings.h"

static struct script script;

static int keep(void *kept, struct process_result *process)
{
    *(struct process_result **)kept = process;
    return 0;
}

/* GC n starts at n times 100 ms and pauses for n ms, and the even ones are induced. The analysis is gone by
 * the time that this returns. */
static struct process_result *result_of_gcs(uint32_t count)
{
    struct process_result *process = NULL;

    script_begin(&script, "9.0.1", true);
    script.analysis.results = (struct result_sink){keep, &process};
    script.analysis.logs_gcs = true;
    for (uint32_t number = 1; number <= count; number++)
        script_blocking(&script, 100ULL * number, number,
                        (struct scripted_gc){number, number % 3, .reason = number % 2 ? 0 : REASON_INDUCED});
    emit_end(script_origin(&script), 0, TAIL_COMPLETE, false);
    analysis_free(&script.analysis);
    assert_non_null(process);
    return process;
}

TEST(a_result_outlives_its_analysis)
{
    struct process_result *process = result_of_gcs(4);

    assert_string_equal(process->description.command, "app");
    assert_string_equal(process->description.runtime_version, "9.0.1");
    assert_int_equal(process->totals.count, 4);
    assert_int_equal(process->totals.pause_ns, MS(1 + 2 + 3 + 4));
    assert_true(process_is_complete(process));
    process_result_free(process);
}

TEST(a_window_has_the_gcs_that_began_in_it)
{
    struct process_result *process = result_of_gcs(20);
    static struct gc_totals totals;
    static struct histogram pauses;

    for (uint64_t first = 1; first <= 20; first++)
        for (uint64_t end = first; end <= 21; end++) {
            assert_int_equal(process_totals_between(process, START_NS + MS(100 * first),
                                                    START_NS + MS(100 * end), &totals, &pauses),
                             0);
            assert_int_equal(totals.count, end - first);
            assert_int_equal(pauses.count, end - first);
            assert_int_equal(totals.pause_ns, MS((first + end - 1) * (end - first) / 2));
            assert_int_equal(totals.by_generation[GEN0], (end - 1) / 3 - (first - 1) / 3);
        }
    assert_int_equal(process_totals_between(process, 0, UINT64_MAX, &totals, &pauses), 0);
    assert_int_equal(totals.pause_ns, process->totals.pause_ns);
    process_result_free(process);
}

static uint64_t figure_named(const struct finding *finding, const char *name)
{
    for (size_t i = 0; i < MAX_FIGURES && finding->figures[i].name; i++)
        if (strcmp(finding->figures[i].name, name) == 0)
            return finding->figures[i].value.number;
    return UINT64_MAX;
}

TEST(a_finding_has_its_evidence_as_numbers)
{
    struct process_result *process = result_of_gcs(5);
    struct finding findings[FINDING_KINDS];

    assert_int_equal(findings_of(process, false, findings), 1);
    assert_string_equal(findings[0].kind->name, "induced");
    assert_int_equal(figure_named(findings, "induced"), 2);
    assert_int_equal(figure_named(findings, "gcs"), 5);
    assert_int_equal(figure_named(findings, "induced_pause"), MS(2 + 4));
    process_result_free(process);
}

RUN_TESTS(CASE(a_result_outlives_its_analysis), CASE(a_window_has_the_gcs_that_began_in_it),
          CASE(a_finding_has_its_evidence_as_numbers))
