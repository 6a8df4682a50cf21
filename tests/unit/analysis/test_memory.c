/* The account of memory, its growth and its findings, from samples that are written by hand. */
#include "../unit.h"
#include "analysis/advice/findings.h"
#include "analysis/analysis.h"
#include "analysis/memory/growth.h"
#include "base/util.h"

#define MB 1000000ULL
#define LIMIT (1000 * MB)

struct scene {
    struct analysis analysis;
    struct event_sink sink;
    struct process_result *process;
    struct memory_sample sample;
};

static int keep(void *scene, struct process_result *process)
{
    ((struct scene *)scene)->process = process;
    return 0;
}

static void begin(struct scene *scene)
{
    *scene = (struct scene){.analysis.results = {keep, scene},
                            .sample = {.flags = SAMPLE_HAS_GC_HEAP | SAMPLE_HAS_MALLOC,
                                       .max_mappings = 1000,
                                       .machine_bytes = 100 * LIMIT,
                                       .container.limit_bytes = LIMIT,
                                       .gc.limit_bytes = LIMIT / 4 * 3}};
    scene->sink = analysis_sink(&scene->analysis);
}

static struct event_origin now(struct scene *scene)
{
    return (struct event_origin){&scene->sink, 7, scene->sample.taken_ns, 0};
}

static void set(struct scene *scene, unsigned area, uint64_t megabytes)
{
    scene->sample.areas[area] = (struct pages){megabytes * MB, megabytes * MB, 0};
}

static void sample_after(struct scene *scene, uint64_t seconds)
{
    struct memory_sample *sample = &scene->sample;

    sample->taken_ns += seconds * NS_PER_S;
    sample->container.charged_bytes[CHARGE_OWN] = memory_sample_sum(sample, 0, AREA_COUNT - 1).resident_bytes;
    assert_int_equal(emit_memory(now(scene), sample, "/pod", ""), 0);
}

static const struct memory_log *end(struct scene *scene, const struct clr_OutOfMemoryKill *kill)
{
    assert_int_equal(kill ? emit_oom_kill(now(scene), kill) : 0, 0);
    assert_int_equal(emit_end(now(scene), 0, kill ? TAIL_KILLED : TAIL_COMPLETE, kill), 0);
    return &scene->process->memory;
}

static void assert_findings(struct scene *scene, const char *expected)
{
    struct finding findings[FINDING_KINDS];
    char names[256] = "";

    sample_after(scene, 1);
    end(scene, NULL);
    for (size_t i = 0, count = findings_of(scene->process, true, findings); i < count; i++)
        snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s", i ? " " : "",
                 findings[i].kind->name);
    assert_string_equal(names, expected);
    process_result_free(scene->process);
    begin(scene);
}

TEST(the_parts_of_any_sample_add_up)
{
    uint64_t seed = 1;

    for (int round = 0; round < 10000; round++) {
        uint64_t numbers[sizeof(struct memory_sample) / sizeof(uint64_t)];
        struct memory_sample sample;
        struct account account;
        struct pages sum = {0};

        for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
            numbers[i] = random_below(&seed, 4) ? random_below(&seed, 1 << 30) : 0;
        memcpy(&sample, numbers, sizeof(sample));
        sample.flags |= SAMPLE_HAS_GC_HEAP | SAMPLE_HAS_MALLOC;
        account = account_of(&sample);
        for (enum part part = 0; part < PART_COUNT; part++)
            if (account_knows(&account, part))
                pages_add(&sum, account.parts[part]);
        assert_memory_equal(&sum, &account.total, sizeof(sum));
        assert_int_equal(account.fresh_bytes + account.fragmentation_bytes + account.spare_bytes,
                         account.parts[PART_GC_FREE].resident_bytes);
    }
}

TEST(an_untouched_array_takes_nothing_from_gen0s_budget)
{
    struct scene scene;
    struct account account;

    begin(&scene);
    set(&scene, GEN0, 100);
    scene.sample.areas[GEN_LARGE] = (struct pages){1 * MB, 300 * MB, 0};
    scene.sample.gc.size_bytes[GEN_LARGE] = 300 * MB;
    account = account_of(&scene.sample);
    assert_int_equal(account.parts[PART_GC_OBJECTS].resident_bytes, 1 * MB);
    assert_int_equal(account.parts[PART_GC_OBJECTS].committed_bytes, 300 * MB);
    assert_int_equal(account.parts[PART_GC_FREE].resident_bytes, 100 * MB);
}

TEST(a_long_series_keeps_its_ends_and_more_of_its_recent_past)
{
    struct scene scene;
    const struct memory_log *log;

    begin(&scene);
    scene.analysis.keeps_little = true;
    for (int i = 0; i < 20000; i++)
        sample_after(&scene, 1);
    log = end(&scene, NULL);
    assert_int_equal(log->points.count, FEW_MEMORY_POINTS);
    assert_int_equal(log->points.items[0].time_ns, NS_PER_S);
    for (size_t i = 1; i < log->points.count; i++)
        assert_true(log->points.items[i].time_ns - log->points.items[i - 1].time_ns <=
                    3 * (20001 * NS_PER_S - log->points.items[i].time_ns));
    process_result_free(scene.process);
}

TEST(a_limit_is_forecast_only_while_growth_goes_on)
{
    for (int goes_on = 0; goes_on < 2; goes_on++) {
        struct scene scene;
        struct value until_ns;

        begin(&scene);
        for (uint64_t minute = 0; minute <= 10; minute++) {
            set(&scene, AREA_ANONYMOUS, goes_on ? 10 * minute : min_u64(50 * minute, 100));
            sample_after(&scene, 60);
        }
        until_ns = memory_growth_of(end(&scene, NULL)).until_limit_ns;
        assert_int_equal(until_ns.known, goes_on);
        assert_int_equal(until_ns.number / NS_PER_S, 90 * 60);
        process_result_free(scene.process);
    }
}

static uint32_t blamed(struct scene *scene, uint64_t tmpfs_megabytes)
{
    uint32_t grower =
        end(scene, &(struct clr_OutOfMemoryKill){LIMIT, 0, tmpfs_megabytes * MB})->kill.culprit.grower;

    process_result_free(scene->process);
    begin(scene);
    return grower;
}

TEST(a_kill_is_put_down_to_what_filled_the_second_half)
{
    struct scene scene;

    /* A cache that has long been there, and then a burst. */
    begin(&scene);
    for (uint64_t megabytes = 0; megabytes <= 600; megabytes += 50) {
        set(&scene, GEN2, megabytes);
        scene.sample.gc.size_bytes[GEN2] = megabytes * MB;
        sample_after(&scene, 3600);
    }
    set(&scene, AREA_MALLOC_MAPPED, 380);
    sample_after(&scene, 1);
    assert_int_equal(blamed(&scene, 0), PART_MALLOC_USED);

    /* Garbage under a budget that is too large; and large objects that no GC has seen yet. */
    for (unsigned area = GEN0; area <= GEN_LARGE; area += GEN_LARGE) {
        sample_after(&scene, 1);
        set(&scene, area, 950);
        sample_after(&scene, 1);
        assert_int_equal(blamed(&scene, 0), area == GEN0 ? PART_GC_FREE : PART_GC_OBJECTS);
    }

    /* What came after the last sample is nobody's, unless it is still there. */
    for (uint64_t tmpfs = 0; tmpfs <= 900; tmpfs += 900) {
        sample_after(&scene, 1);
        set(&scene, AREA_CODE, 20);
        sample_after(&scene, 1);
        assert_int_equal(blamed(&scene, tmpfs), tmpfs ? GROWER_OF(CHARGE_TMPFS) : NO_GROWER);
    }
}

TEST(each_finding_starts_at_its_threshold)
{
    struct scene scene;

    begin(&scene);
    for (uint64_t over = 0; over < 2; over++) {
        set(&scene, AREA_STACKS, 899 + over);
        assert_findings(&scene, over ? "near-limit" : "");
        scene.sample.mappings = 799 + over;
        assert_findings(&scene, over ? "mapping-limit" : "");
        scene.sample.gc.limit_bytes = LIMIT + over * 20 * MB;
        assert_findings(&scene, over ? "unseen-limit" : "");
        scene.sample.gc.size_bytes[GEN2] = (637 + over) * MB;
        assert_findings(&scene, over ? "heap-limit" : "");
        set(&scene, AREA_MALLOC_ARENAS, 200);
        scene.sample.malloc_free.resident_bytes = (49 + over) * MB;
        assert_findings(&scene, over ? "malloc-retention" : "");
        set(&scene, GEN0, 100);
        scene.sample.gc.budget_bytes = (58 + over) * MB;
        assert_findings(&scene, over ? "gc-budget" : "");
        sample_after(&scene, 1);
        set(&scene, AREA_ANONYMOUS, 29 + over);
        assert_findings(&scene, over ? "native-growth" : "");
    }
}

TEST(one_early_allocation_is_no_native_leak)
{
    struct scene scene;

    begin(&scene);
    sample_after(&scene, 1);
    set(&scene, AREA_ANONYMOUS, 40);
    sample_after(&scene, 1);
    assert_findings(&scene, "");
}

TEST(near_the_limit_the_advice_is_about_what_grows)
{
    struct finding findings[FINDING_KINDS];
    struct scene scene;

    begin(&scene);
    set(&scene, AREA_STACKS, 600);
    for (uint64_t megabytes = 0; megabytes <= 100; megabytes += 20) {
        set(&scene, AREA_MALLOC_MAPPED, megabytes);
        sample_after(&scene, 1);
    }
    end(&scene, NULL);
    assert_int_equal(findings_of(scene.process, true, findings), 2);
    assert_string_equal(findings[0].kind->name, "near-limit");
    assert_non_null(strstr(findings[0].remedy.advice, "missing free"));
    process_result_free(scene.process);
}

TEST(new_objects_that_survived_after_the_last_sample_were_no_garbage)
{
    struct finding findings[FINDING_KINDS];
    struct scene scene;

    begin(&scene);
    set(&scene, GEN0, 100);
    scene.sample.gc.budget_bytes = 100 * MB;
    sample_after(&scene, 1);
    end(&scene, NULL);
    scene.process->totals.last_after_bytes[GEN2] = 10 * MB;
    assert_int_equal(findings_of(scene.process, true, findings), 1);
    assert_int_equal(findings[0].cost, 90 * MB);
    scene.process->totals.last_after_bytes[GEN2] = 60 * MB;
    assert_int_equal(findings_of(scene.process, true, findings), 0);
    process_result_free(scene.process);
}

RUN_TESTS(CASE(one_early_allocation_is_no_native_leak), CASE(near_the_limit_the_advice_is_about_what_grows),
          CASE(new_objects_that_survived_after_the_last_sample_were_no_garbage),
          CASE(the_parts_of_any_sample_add_up), CASE(an_untouched_array_takes_nothing_from_gen0s_budget),
          CASE(a_long_series_keeps_its_ends_and_more_of_its_recent_past),
          CASE(a_limit_is_forecast_only_while_growth_goes_on),
          CASE(a_kill_is_put_down_to_what_filled_the_second_half), CASE(each_finding_starts_at_its_threshold))
