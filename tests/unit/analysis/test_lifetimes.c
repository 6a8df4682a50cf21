#include "trace_script.h"

#include "analysis/stacks/lifetimes.h"

#define OBJECTS 4
#define GEN2_BASE 0x100000

static struct script script;
static struct lifetimes lifetimes;
static struct fates fates[OBJECTS];

static int take(void *context, const struct event *event)
{
    return lifetimes_take(context, event);
}

/* Object N is at N times 0x100, in gen0, and stands for 2^N bytes. */
static void begin(void)
{
    lifetimes_free(&lifetimes);
    lifetimes = (struct lifetimes){0};
    memset(fates, 0, sizeof(fates));
    script = (struct script){.sink = {take, &lifetimes}};
    for (uint64_t i = 1; i < OBJECTS; i++)
        assert_int_equal(lifetimes_track(&lifetimes, i * 0x100, false, 1U << i, &fates[i]), 0);
}

static void move(uint64_t from, uint64_t to, uint64_t length)
{
    struct __attribute__((packed)) {
        uint32_t index, count;
        uint16_t instance;
        uint64_t range[3];
    } payload = {.count = 1, .range = {from, to, length}};

    script_send(&script, EVENT_GCBulkMovedObjectRanges, &payload, sizeof(payload));
}

static void tell_range(uint8_t generation, uint64_t start)
{
    struct __attribute__((packed)) {
        uint8_t generation;
        uint64_t start, used, reserved;
        uint16_t instance;
    } payload = {generation, start, 0x1000, 0x1000, 0};

    script_send(&script, EVENT_GCGenerationRange, &payload, sizeof(payload));
}

static void collect(uint32_t number, uint32_t generation, uint64_t from, uint64_t to, uint64_t length)
{
    script.now_ms += 100;
    SEND(&script, GCStart, number, generation);
    tell_range(GEN0, 0);
    move(from, to, length);
    tell_range(GEN0, 0);
    tell_range(GEN2, GEN2_BASE);
    SEND(&script, GCEnd, number);
    SEND(&script, GCRestartEEBegin, 0);
}

/* Objects 1 and 2 reach gen2, and 3 dies young. */
static void promote(void)
{
    begin();
    collect(1, GEN1, 0x100, GEN2_BASE + 0x100, 0x200);
}

static void assert_bytes(uint64_t alive, uint64_t promoted, uint64_t died, uint64_t unknown)
{
    lifetimes_finish(&lifetimes);
    for (size_t i = 0; i < OBJECTS; i++) {
        assert_int_equal(fates[i].alive.bytes, alive & 1U << i);
        assert_int_equal(fates[i].promoted.bytes, promoted & 1U << i);
        assert_int_equal(fates[i].died_old.bytes, died & 1U << i);
    }
    assert_int_equal(lifetimes.unknown_bytes, unknown);
}

TEST(what_has_met_no_gc_is_unexamined)
{
    begin();
    assert_bytes(0, 0, 0, 0);
    assert_int_equal(lifetimes.unexamined_bytes, 2 + 4 + 8);
}

TEST(young_gcs_do_not_show_that_gen2_is_alive)
{
    promote();
    collect(2, GEN1, 0, 0, 0);
    assert_bytes(0, 2 + 4, 0, 0);
    assert_int_equal(lifetimes.full_gcs, 0);
}

TEST(a_full_gc_tells_the_living_from_the_dead)
{
    promote();
    collect(2, GEN2, GEN2_BASE + 0x200, GEN2_BASE, 0x100);
    collect(3, GEN2, GEN2_BASE, GEN2_BASE, 1);
    assert_bytes(4, 0, 2, 0);
    assert_int_equal(lifetimes.full_gcs, 2);
}

TEST(a_survivor_that_stays_in_gen0_meets_the_next_young_gc)
{
    begin();
    collect(1, GEN0, 0x100, 0x100, 0x300);
    collect(2, GEN0, 0x300, 0x300, 1);
    assert_bytes(0, 8, 0, 0);
}

TEST(a_background_gc_tells_in_its_final_pause_or_not_at_all)
{
    for (int tells = 0; tells < 2; tells++) {
        promote();
        SEND(&script, GCStart, 2, GEN2, 0, GC_BACKGROUND);
        SEND(&script, GCRestartEEBegin, 0);
        if (tells)
            move(GEN2_BASE + 0x100, GEN2_BASE + 0x100, 1);
        SEND(&script, GCRestartEEBegin, 0);
        SEND(&script, GCEnd, 2);
        assert_bytes(tells ? 2 : 0, 0, tells ? 4 : 0, tells ? 0 : 2 + 4);
    }
}

static void background_pause(void)
{
    SEND(&script, GCSuspendEEBegin, SUSPEND_FOR_GC_PREP);
    SEND(&script, GCRestartEEBegin, 0);
    SEND(&script, GCSuspendEEBegin, SUSPEND_FOR_GC);
}

TEST(an_object_that_a_survivor_has_replaced_is_dead)
{
    promote();
    SEND(&script, GCStart, 2, GEN2, 0, GC_BACKGROUND);
    SEND(&script, GCRestartEEBegin, 0);
    background_pause();
    collect(3, GEN1, 0x900, GEN2_BASE + 0x1f0, 0x20);
    move(GEN2_BASE, GEN2_BASE, 0x1000);
    SEND(&script, GCRestartEEBegin, 0);
    SEND(&script, GCEnd, 2);
    assert_bytes(2, 0, 4, 0);
}

TEST(a_swept_place_in_gen0_is_in_doubt_only_if_the_program_allocated_near_it)
{
    static const uint64_t addresses[] = {0x80, 0x400, 0x900000};

    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        bool is_near = addresses[i] < GEN2_BASE;

        begin();
        SEND(&script, GCStart, 1, GEN2, 0, GC_BACKGROUND);
        SEND(&script, GCRestartEEBegin, 0);
        background_pause();
        assert_int_equal(lifetimes_track(&lifetimes, addresses[i], false, 1, &fates[0]), 0);
        collect(2, GEN0, 0x200, 0x200, 1);
        assert_bytes(0, is_near ? 0 : 4, 0, is_near ? 4 : 0);
    }
}

TEST(an_account_that_is_cut_short_kills_nothing)
{
    promote();
    SEND(&script, GCStart, 2, GEN2);
    tell_range(GEN2, GEN2_BASE);
    move(GEN2_BASE + 0x100, GEN2_BASE, 1);
    SEND(&script, GCEnd, 2);
    assert_bytes(0, 0, 0, 2 + 4);
}

TEST(a_gap_loses_track_only_if_a_gc_ran_in_it)
{
    for (uint64_t gap_ms = 10; gap_ms <= 90; gap_ms += 80) {
        promote();
        script.now_ms += 50;
        emit_gaps(script_origin(&script), 1, MS(gap_ms));
        collect(2, GEN2, GEN2_BASE, GEN2_BASE, 0x1000);
        assert_bytes(gap_ms < 50 ? 2 + 4 : 0, 0, 0, gap_ms < 50 ? 0 : 2 + 4);
    }
}

TEST(a_gap_that_ends_within_a_gc_kills_nothing)
{
    promote();
    SEND(&script, GCStart, 2, GEN2);
    emit_gaps(script_origin(&script), 1, 1);
    move(GEN2_BASE + 0x200, GEN2_BASE, 1);
    tell_range(GEN2, GEN2_BASE);
    SEND(&script, GCEnd, 2);
    assert_bytes(0, 0, 0, 2 + 4);
    assert_int_equal(lifetimes.full_gcs, 0);
}

TEST(unseen_gcs_and_lost_events_may_have_moved_anything)
{
    promote();
    collect(3, GEN2, GEN2_BASE + 0x100, GEN2_BASE, 1);
    assert_bytes(0, 0, 0, 2 + 4);
    promote();
    emit_lost(script_origin(&script), 1);
    assert_bytes(0, 0, 0, 2 + 4);
}

RUN_TESTS(CASE(what_has_met_no_gc_is_unexamined), CASE(young_gcs_do_not_show_that_gen2_is_alive),
          CASE(a_full_gc_tells_the_living_from_the_dead),
          CASE(a_survivor_that_stays_in_gen0_meets_the_next_young_gc),
          CASE(a_background_gc_tells_in_its_final_pause_or_not_at_all),
          CASE(an_object_that_a_survivor_has_replaced_is_dead),
          CASE(a_swept_place_in_gen0_is_in_doubt_only_if_the_program_allocated_near_it),
          CASE(an_account_that_is_cut_short_kills_nothing), CASE(a_gap_loses_track_only_if_a_gc_ran_in_it),
          CASE(a_gap_that_ends_within_a_gc_kills_nothing),
          CASE(unseen_gcs_and_lost_events_may_have_moved_anything))
