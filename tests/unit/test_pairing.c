#include "unit.h"

#include "clr/pairing.h"

struct step {
    uint32_t key;
    uint32_t tid;
    uint64_t time_ns;
    uint32_t payload[28];
};

#define SUSPEND(tid, time, reason)                 \
    {EVENT_GCSuspendEEBegin, tid, time, {reason}}, \
    {                                              \
        EVENT_GCSuspendEEEnd, tid, (time) + 3,     \
        {                                          \
            0                                      \
        }                                          \
    }
#define START(time, number, generation, kind) \
    {                                         \
        EVENT_GCStart, 9, time,               \
        {                                     \
            number, generation, 0, kind       \
        }                                     \
    }
#define END(time, number)             \
    {EVENT_GCEnd, 9, time, {number}}, \
    {                                 \
        EVENT_GCHeapStats, 9, time,   \
        {                             \
            1000 + (number)           \
        }                             \
    }
#define RESTART(tid, time)                        \
    {EVENT_GCRestartEEBegin, tid, (time)-2, {0}}, \
    {                                             \
        EVENT_GCRestartEEEnd, tid, time,          \
        {                                         \
            0                                     \
        }                                         \
    }

struct outcome {
    struct paired_gc gcs[16];
    size_t count;
    uint64_t paused_ns;
};

/* Leaves out the steps whose bit is set in `lost`. */
static struct outcome play(const struct step *steps, size_t count, uint64_t lost)
{
    struct pairing pairing = {0};
    struct outcome outcome = {0};

    for (size_t i = 0; i < count; i++) {
        struct payload payload = {cursor_over(steps[i].payload, sizeof(steps[i].payload)), 8};
        struct pairing_news news;

        if (lost >> i & 1)
            continue;
        pairing_feed(&pairing, steps[i].key, steps[i].tid, steps[i].time_ns, &payload, &news);
        if (news.has_finished)
            outcome.gcs[outcome.count++] = news.finished;
        if (news.has_pause)
            outcome.paused_ns += news.pause.end_ns - news.pause.begin_ns;
    }
    return outcome;
}

static void assert_gc(const struct paired_gc *gc, uint32_t number, enum gc_kind kind, uint64_t pause_ns,
                      uint64_t suspend_ns)
{
    assert_int_equal(gc->number, number);
    assert_int_equal(gc->kind, kind);
    assert_int_equal(gc->pause_ns, pause_ns);
    assert_int_equal(gc->suspend_ns, suspend_ns);
    assert_int_equal(gc->after_bytes[GEN0], 1000 + number);
}

static const struct step background_with_nested[] = {
    SUSPEND(1, 100, SUSPEND_FOR_GC),
    START(110, 1, 2, GC_BACKGROUND),
    START(120, 2, 1, GC_BLOCKING),
    END(150, 2),
    RESTART(1, 160),
    SUSPEND(2, 200, SUSPEND_FOR_GC),
    START(205, 3, 0, GC_FOREGROUND),
    END(220, 3),
    RESTART(2, 230),
    SUSPEND(3, 300, SUSPEND_FOR_GC_PREP),
    RESTART(3, 350),
    END(400, 1),
};

TEST(a_background_gc_shares_its_pauses_with_the_gcs_nested_in_it)
{
    struct outcome outcome = play(background_with_nested, ARRAY_SIZE(background_with_nested), 0);

    assert_int_equal(outcome.count, 3);
    assert_gc(&outcome.gcs[0], 2, GC_BLOCKING, 40, 0);
    assert_gc(&outcome.gcs[1], 3, GC_FOREGROUND, 30, 3);
    assert_gc(&outcome.gcs[2], 1, GC_BACKGROUND, 3 + 50, 3 + 3);
    assert_int_equal(outcome.gcs[2].pauses, 2);
    assert_int_equal(40 + 30 + 53 + outcome.gcs[2].setup_ns, outcome.paused_ns);
}

TEST(a_background_gc_that_ends_in_its_first_pause_was_a_blocking_one)
{
    const struct step steps[] = {SUSPEND(1, 100, SUSPEND_FOR_GC), START(110, 1, 2, GC_BACKGROUND),
                                 END(500, 1), RESTART(1, 510)};
    struct outcome outcome = play(steps, ARRAY_SIZE(steps), 0);

    assert_int_equal(outcome.count, 1);
    assert_gc(&outcome.gcs[0], 1, GC_BLOCKING, 410, 3);
}

TEST(two_blocking_gcs_divide_one_pause)
{
    const struct step steps[] = {SUSPEND(1, 100, SUSPEND_FOR_GC),
                                 START(110, 1, 1, GC_BLOCKING),
                                 END(140, 1),
                                 START(150, 2, 2, GC_BLOCKING),
                                 END(290, 2),
                                 RESTART(1, 300)};
    struct outcome outcome = play(steps, ARRAY_SIZE(steps), 0);

    assert_gc(&outcome.gcs[0], 1, GC_BLOCKING, 50, 3);
    assert_gc(&outcome.gcs[1], 2, GC_BLOCKING, 150, 0);
}

TEST(a_samplers_suspension_that_overlaps_is_not_the_gcs)
{
    const struct step steps[] = {
        {EVENT_GCSuspendEEBegin, 1, 90, {SUSPEND_FOR_GC}},
        SUSPEND(7, 91, 0),
        {EVENT_GCRestartEEBegin, 7, 95, {0}},
        {EVENT_GCSuspendEEEnd, 1, 100, {0}},
        {EVENT_GCRestartEEEnd, 7, 101, {0}},
        START(110, 1, 0, GC_BLOCKING),
        END(140, 1),
        RESTART(1, 150),
    };
    struct outcome outcome = play(steps, ARRAY_SIZE(steps), 0);

    assert_gc(&outcome.gcs[0], 1, GC_BLOCKING, 60, 10);
    assert_int_equal(outcome.paused_ns, 60);
}

TEST(no_loss_doubles_a_gc_or_makes_one_up)
{
    uint64_t seed = 4;

    for (int round = 0; round < 50000; round++) {
        uint64_t lost = random_next(&seed);
        struct outcome outcome =
            play(background_with_nested, ARRAY_SIZE(background_with_nested), lost & random_next(&seed));
        unsigned seen = 0;

        for (size_t i = 0; i < outcome.count; i++) {
            assert_in_range(outcome.gcs[i].number, 1, 3);
            assert_false(seen & 1U << outcome.gcs[i].number);
            assert_true(outcome.gcs[i].pause_ns <= 300);
            seen |= 1U << outcome.gcs[i].number;
        }
    }
}

RUN_TESTS(CASE(a_background_gc_shares_its_pauses_with_the_gcs_nested_in_it),
          CASE(a_background_gc_that_ends_in_its_first_pause_was_a_blocking_one),
          CASE(two_blocking_gcs_divide_one_pause), CASE(a_samplers_suspension_that_overlaps_is_not_the_gcs),
          CASE(no_loss_doubles_a_gc_or_makes_one_up))
