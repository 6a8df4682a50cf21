/* The thresholds, the order and the settings of findings, on results that are written out directly. */
#include <stdlib.h>

#include "trace_script.h"

#include "analysis/advice/remedies.h"
#include "analysis/recent.h"
#include "view/finding_text.h"

static struct process_result process;
static struct finding findings[FINDING_KINDS];

/* Of ten seconds and one GC. */
static void begin(void)
{
    process = (struct process_result){.first_ns = START_NS, .last_ns = START_NS + 10 * NS_PER_S};
    process.totals.count = 1;
}

static void assert_findings(const struct process_result *result, const char *expected)
{
    char names[256] = "";
    char *end = names;

    for (size_t i = 0, count = findings_of(result, false, findings); i < count; i++) {
        const char *patterns[] = {findings[i].sentence, findings[i].remedy.advice,
                                  findings[i].remedy.price ?: ""};

        end = stpcpy(stpcpy(end, findings[i].kind->name), " ");
        for (size_t k = 0; k < ARRAY_SIZE(patterns); k++) {
            char *text = finding_text(&findings[i], patterns[k]);

            assert_null(strchr(text, '{'));
            free(text);
        }
    }
    assert_string_equal(names, expected);
}

static void assert_setting(size_t index, const char *name, const char *value)
{
    assert_true(index < findings[0].setting_count);
    assert_string_equal(variable_of(&findings[0].settings[index]).name.text, name);
    assert_string_equal(variable_of(&findings[0].settings[index]).value.text, value);
}

static void young_gcs(uint64_t count, uint64_t gen0_mib, uint64_t fixed_ms)
{
    begin();
    process.totals.young = (struct young_totals){count, count * gen0_mib * MIB, MS(fixed_ms), 2, 1};
}

TEST(a_small_gen0_is_raised_as_far_as_it_needs_and_the_limit_allows)
{
    young_gcs(199, 4, 999);
    assert_findings(&process, "");
    young_gcs(200, 4, 499);
    assert_findings(&process, "");
    young_gcs(200, 4, 500);
    assert_findings(&process, "small-gen0 ");
    assert_setting(0, "DOTNET_GCgen0size", "0x1000000");
    young_gcs(100, 4, 4000);
    assert_findings(&process, "small-gen0 ");
    assert_setting(0, "DOTNET_GCgen0size", "0x8000000");
    process.description.memory_limit_bytes = 160 * MIB;
    process.totals.last_heaps = 4;
    assert_findings(&process, "small-gen0 ");
    assert_setting(0, "DOTNET_GCgen0size", "0xA00000");
    process.totals.last_heaps = 8;
    assert_findings(&process, "");
    young_gcs(100, 4, 4000);
    process.totals.young.survived_again_bytes++;
    assert_findings(&process, "");
}

static void sample_with_budget(uint64_t bytes)
{
    process.memory.sample.gc.budget_bytes = process.memory.sample.areas[GEN0].resident_bytes = bytes;
    process.memory.account.fresh_bytes = process.memory.account.total.resident_bytes = bytes;
}

TEST(the_budget_that_one_finding_advises_does_not_bring_the_other)
{
    for (uint64_t fixed_ms = 500; fixed_ms < 8000; fixed_ms += 100) {
        uint64_t bytes;

        young_gcs(1000, 4, fixed_ms);
        assert_findings(&process, "small-gen0 ");
        bytes = findings[0].settings[0].number;
        young_gcs(4000 * MIB / bytes, bytes / MIB, fixed_ms * 4 * MIB / bytes);
        sample_with_budget(bytes);
        assert_findings(&process, "");
    }
    for (uint64_t fixed_ms = 1; fixed_ms < 60; fixed_ms++) {
        uint64_t bytes;

        young_gcs(20, 256, fixed_ms);
        sample_with_budget(256 * MIB);
        assert_findings(&process, "gc-budget ");
        bytes = findings[0].settings[0].number;
        young_gcs(5120 * MIB / bytes, bytes / MIB, fixed_ms * 256 * MIB / bytes);
        assert_findings(&process, "");
    }
}

TEST(a_cause_comes_before_what_it_explains)
{
    young_gcs(200, 4, 900);
    process.totals.pause_ns = MS(900);
    process.totals.count = 200;
    process.totals.work.ns[WORK_CARDS] = MS(400);
    assert_findings(&process, "card-marking small-gen0 ");
    assert_int_equal(findings[1].cost, MS(400));
    process.totals.work.ns[WORK_CARDS] = MS(250);
    assert_findings(&process, "small-gen0 card-marking ");
}

TEST(delays_count_once_and_heaps_beyond_the_quota_explain_them)
{
    begin();
    process.totals.pause_ns = MS(1000);
    process.totals.pause_ns_by_reason[REASON_INDUCED] = (struct statistic){1, MS(1000), MS(1000), 1};
    process.totals.causes.share_ns[SHARE_THROTTLED] = MS(600);
    process.totals.delay_ns_by_reason[REASON_INDUCED] = MS(600);
    process.description.cpu_limit_millicores = 11500;
    process.totals.most_heaps = 12;
    assert_findings(&process, "cpu-quota induced ");
    assert_int_equal(findings[0].cost + findings[1].cost, MS(1000));
    process.totals.most_heaps = 64;
    assert_findings(&process, "too-many-heaps cpu-quota induced ");
    assert_setting(0, "DOTNET_GCHeapCount", "0xC");
    process.settings.of[SETTING_Datas] = (struct setting){1, SOURCE_DEFAULT};
    assert_findings(&process, "too-many-heaps cpu-quota induced ");
    assert_setting(0, "DOTNET_GCMaxHeapCount", "0xC");
}

TEST(a_slow_suspension_is_taken_off_its_own_gc_only)
{
    begin();
    gc_totals_add(
        &process.totals,
        &(struct collection){.gc = {.reason = REASON_INDUCED, .pause_ns = MS(2010), .suspend_ns = MS(2000)}});
    gc_totals_add(&process.totals,
                  &(struct collection){.gc = {.reason = REASON_INDUCED, .pause_ns = MS(50)}});
    gc_totals_add(&process.totals, &(struct collection){.gc = {.pause_ns = MS(900)}});
    assert_findings(&process, "long-suspension induced ");
    assert_int_equal(findings[1].cost, MS(60));
}

TEST(the_rare_aggressive_gc_that_one_finding_advises_is_no_other)
{
    begin();
    process.totals.pause_ns_by_reason[REASON_INDUCED_AGGRESSIVE].count = 1;
    assert_findings(&process, "");
    process.totals.pause_ns_by_reason[REASON_INDUCED_AGGRESSIVE].count = 2;
    assert_findings(&process, "induced ");
}

TEST(no_budget_is_advised_without_a_young_gc)
{
    begin();
    sample_with_budget(256 * MIB);
    assert_findings(&process, "gc-budget ");
    assert_int_equal(findings[0].setting_count, 0);
    assert_null(findings[0].remedy.price);
}

TEST(the_limit_to_raise_is_the_one_that_binds)
{
    begin();
    process.memory.exceptions =
        (struct oom_exceptions){1, .gc.limit_bytes = 300 * MIB, .culprit.grower = NO_GROWER};
    process.memory.sample.container.limit_bytes = 512 * MIB;
    assert_findings(&process, "heap-limit ");
    assert_null(strstr(findings[0].remedy.advice, "GCHeapHardLimit"));
    process.settings.of[SETTING_HardLimit] = (struct setting){300 * MIB, SOURCE_ENVIRONMENT};
    assert_findings(&process, "heap-limit ");
    assert_non_null(strstr(findings[0].remedy.advice, "raise GCHeapHardLimit, and the container's"));
}

TEST(a_rare_short_delay_is_no_finding)
{
    begin();
    process.totals.pause_ns = process.totals.causes.share_ns[SHARE_CPU_WAIT] = MS(99);
    process.totals.causes.longest_share_ns[SHARE_CPU_WAIT] = MS(49);
    assert_findings(&process, "");
    process.totals.causes.longest_share_ns[SHARE_CPU_WAIT] = MS(50);
    assert_findings(&process, "cpu-contention ");
}

TEST(free_space_that_allocation_uses_is_no_fragmentation)
{
    begin();
    process.totals.last_free_bytes[GEN_LARGE] = 100 * MB;
    process.totals.last_after_bytes[GEN_LARGE] = 200 * MB;
    assert_findings(&process, "");
    process.totals.last_after_bytes[GEN_LARGE]--;
    assert_findings(&process, "fragmentation ");
    process.totals.by_generation[GEN2] = 2;
    assert_findings(&process, "");
}

TEST(the_finalizer_queue_must_stay_long)
{
    begin();
    process.totals.finalizer_queue = (struct finalizer_queue){.objects = 5000, .rises = 7};
    assert_findings(&process, "");
    process.totals.finalizer_queue.rises++;
    assert_findings(&process, "finalizer-backlog ");
    begin();
    process.memory.samples = 2;
    process.memory.sample.gc = (struct gc_figures){.number = 1, .waiting_for_finalizer = 100000};
    assert_findings(&process, "");
    process.memory.earlier.waiting_for_finalizer = 5000;
    assert_findings(&process, "finalizer-backlog ");
}

TEST(a_finding_leaves_the_recent_ones_within_two_intervals)
{
    static struct process_result view;
    static struct recent recent = {.interval_ns = 60 * NS_PER_S};

    begin();
    recent_add(&recent, &(struct collection){.gc = {.reason = REASON_INDUCED, .pause_ns = MS(5)}});
    for (uint64_t second = 10; second < 200; second += 10) {
        process.last_ns = START_NS + second * NS_PER_S;
        recent_advance(&recent, &process);
        recent_view(&recent, &process, &view);
        assert_findings(&view, second < 120 ? "induced " : "");
        assert_int_equal(process_watched_ns(&view) / NS_PER_S, second < 120 ? second : 60 + second % 60);
    }
}

RUN_TESTS(CASE(a_small_gen0_is_raised_as_far_as_it_needs_and_the_limit_allows),
          CASE(the_budget_that_one_finding_advises_does_not_bring_the_other),
          CASE(a_cause_comes_before_what_it_explains),
          CASE(delays_count_once_and_heaps_beyond_the_quota_explain_them),
          CASE(a_slow_suspension_is_taken_off_its_own_gc_only),
          CASE(the_rare_aggressive_gc_that_one_finding_advises_is_no_other),
          CASE(no_budget_is_advised_without_a_young_gc), CASE(the_limit_to_raise_is_the_one_that_binds),
          CASE(a_rare_short_delay_is_no_finding), CASE(free_space_that_allocation_uses_is_no_fragmentation),
          CASE(the_finalizer_queue_must_stay_long),
          CASE(a_finding_leaves_the_recent_ones_within_two_intervals))
