#include "../unit.h"

#include <stdlib.h>

#include "analysis/stacks/frame_names.h"
#include "analysis/stacks/native_lifetimes.h"
#include "gctrace/native.h"

static struct place *place(struct profile *profile, const char *name, enum frame_code code, uint64_t line)
{
    return profile_place(profile, &(struct place){.frame = profile_frame(profile, name, code),
                                                  .file = line ? "Shop.cs" : NULL,
                                                  .number = line});
}

#define ADD(profile, size, ...)                                                                          \
    assert_int_equal(profile_add(profile, &(struct site){.type = profile_type_named(profile, "malloc"),  \
                                                         .depth = ARRAY_SIZE(((void *[]){__VA_ARGS__})), \
                                                         .places = (struct place *[]){__VA_ARGS__},      \
                                                         .sum = {.bytes = (size), .samples = 1}}),       \
                     0)

TEST(equal_stacks_add_up_and_a_native_frame_is_not_its_managed_namesake)
{
    struct profile profile = {0};
    const struct sites *sites = &profile.lists[LIST_MAIN];

    ADD(&profile, 30, place(&profile, "deflate", FRAME_NATIVE, 0), place(&profile, "Main", FRAME_USER, 1));
    ADD(&profile, 50, place(&profile, "deflate", FRAME_LIBRARY, 0), place(&profile, "Main", FRAME_USER, 1));
    ADD(&profile, 40, place(&profile, "deflate", FRAME_NATIVE, 0), place(&profile, "Main", FRAME_USER, 2));
    assert_int_equal(profile_finish(&profile), 0);

    assert_int_equal(sites->count, 2);
    assert_int_equal(sites->items[0]->frames[0]->code, FRAME_NATIVE);
    assert_int_equal(sites->items[0]->sum.bytes, 70);
    assert_int_equal(sites->items[0]->sum.samples, 2);
    assert_int_equal(sites->items[1]->frames[0]->code, FRAME_LIBRARY);
    assert_ptr_equal(sites->items[0]->frames[1], sites->items[1]->frames[1]);
    assert_int_equal(profile.type_count, 1);
    assert_int_equal(profile.types[0]->bytes, 120);
    profile_free(&profile);
}

TEST(bytes_are_charged_to_the_nearest_of_the_users_frames_and_recursion_counts_once)
{
    struct profile profile = {0};
    struct place *resize = place(&profile, "Resize", FRAME_LIBRARY, 0);
    struct place *serve = place(&profile, "Serve", FRAME_FRAMEWORK, 0);
    struct place *outer = place(&profile, "Main", FRAME_USER, 1);

    ADD(&profile, 10, resize, serve, place(&profile, "Load", FRAME_USER, 7),
        place(&profile, "Load", FRAME_USER, 9), outer);
    ADD(&profile, 20, place(&profile, "Load", FRAME_USER, 8), outer);
    ADD(&profile, 5, resize, serve);
    assert_int_equal(profile_finish(&profile), 0);

    assert_int_equal(profile.method_count, 3);
    assert_string_equal(profile.methods[0]->name, "Load");
    assert_int_equal(profile.methods[0]->own.bytes, 30);
    assert_int_equal(profile.methods[0]->inclusive_bytes, 30);
    assert_int_equal(profile.methods[0]->lines->number, 8);
    assert_int_equal(profile.methods[0]->lines->next->number, 7);
    assert_null(profile.methods[0]->lines->next->next);
    assert_string_equal(profile.methods[1]->name, "Serve");
    assert_int_equal(profile.methods[1]->own.bytes, 5);
    assert_int_equal(profile.methods[2]->own.bytes, 0);
    assert_int_equal(profile.methods[2]->inclusive_bytes, 30);
    profile_free(&profile);
}

TEST(names_are_written_as_their_author_would)
{
    static const char *const names[][2] = {
        {"Shop.Cart+<Load>d__4.MoveNext", "Shop.Cart.Load"},
        {"Shop.Cart+Line+<>c__DisplayClass2_0.<Load>b__1", "Shop.Cart+Line.Load (lambda 1)"},
        {"Shop.Cart+<>c.<Load>b__12_10", "Shop.Cart.Load (lambda 10)"},
        {"Shop.Cart.<Load>g__Parse_all|2_0", "Shop.Cart.Load.Parse_all"},
        {"Shop.Cart+<<Load>g__Parse|2_0>d.MoveNext", "Shop.Cart.Load.Parse"},
        {"Program+<>c+<<<Main>$>b__0_3>d.MoveNext", "Program.Main (lambda 3)"},
        {"Program+<<Main>$>d__0.MoveNext", "Program.Main"},
        {"Program.<Main>$", "Program.Main"},
        {"Shop.Cart+<>c.<.cctor>b__9_0", "Shop.Cart..cctor (lambda 0)"},
        {"Shop.Box`1+<Load>d__4[System.__Canon].MoveNext", "Shop.Box`1[System.__Canon].Load"},
        {"Shop.Cart+<Load>d__4`1[Shop.Cart+<Save>d__5].MoveNext", "Shop.Cart.Load"},
        {"Shop.Cart+<Shop-ICart<T>-Load>d__4.MoveNext", "Shop.Cart.Shop.ICart<T>.Load"},
        {"Shop.Cart+<Lines>d__4.System.Collections.Generic.IEnumerable<T>.GetEnumerator",
         "Shop.Cart.Lines (GetEnumerator)"},
        /* These are the author's, or not the C# compiler's. */
        {"Shop.Cart+Enumerator.MoveNext", NULL},
        {"Shop.Cart..ctor", NULL},
        {"System.Runtime.CompilerServices.AsyncMethodBuilderCore.Start", NULL},
        {"Shop.Box`1[Shop.Cart+<Load>d__4].MoveNext", NULL},
        {"<>f__AnonymousType0`2[System.Int32,System.__Canon]..ctor", NULL},
        {"Shop.Cart.<Clone>$", "Shop.Cart.Clone"},
        {"Interop+Sys.<Read>g____PInvoke|4_0", "Interop+Sys.Read.PInvoke"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        char *name = frame_source_name(names[i][0]);

        assert_string_equal(name, names[i][1] ?: names[i][0]);
        free(name);
    }
}

TEST(any_text_has_a_name)
{
    static const char pieces[][8] = {"<",   ">", "+", ".", "[", "]",  "d__", "b__",
                                     "g__", "|", "$", "c", "A", "`1", "+<>c"};
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        char text[128] = "";
        char *end = text;
        char *name;

        for (uint64_t count = random_below(&seed, 14); count; count--)
            end = stpcpy(end, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);
        name = frame_source_name(text);
        assert_true(name && strlen(name) <= 4 * strlen(text) + 16 &&
                    frame_role_of(text) <= ROLE_STATE_MACHINE);
        free(name);
    }
}

static void track(struct native_lifetimes *lifetimes, struct clr_NativeAllocation sample,
                  struct sampled *alive)
{
    assert_int_equal(native_lifetimes_track(lifetimes, &sample, 0, alive), 0);
}

TEST(mappings_are_alive_page_by_page)
{
    enum {
        PAGES = 200,
        PAGE = 4096
    };
    struct native_totals totals = {0};
    struct native_lifetimes lifetimes = {.totals = &totals};
    struct event_type type = event_type_of(PROVIDER_GCTRACE, (uint16_t)EVENT_NativeUnmap, 0, 0, 0);
    struct sampled alive = {0};
    bool is_mapped[2 * PAGES] = {0};
    uint64_t seed = 1;

    for (int round = 0; round < 3000; round++) {
        uint64_t first = random_below(&seed, PAGES);
        uint64_t count = 1 + random_below(&seed, 30);
        uint64_t unmap[4] = {first * PAGE, count * PAGE - 5};
        bool maps = random_below(&seed, 2);
        uint64_t mapped = 0;

        if (maps)
            track(&lifetimes,
                  (struct clr_NativeAllocation){NATIVE_MMAP, 0, first * PAGE, count * PAGE, count * PAGE},
                  &alive);
        else
            native_lifetimes_take(
                &lifetimes,
                &(struct event){.type = &type, .payload = {cursor_over(unmap, sizeof(unmap)), 8}});
        memset(is_mapped + first, maps, count);
        for (size_t i = 0; i < ARRAY_SIZE(is_mapped); i++)
            mapped += is_mapped[i] ? PAGE : 0;
        assert_in_range(totals.live_bytes, mapped - mapped / 1000, mapped);
    }
    native_lifetimes_finish(&lifetimes, 9);
    assert_int_equal(alive.bytes, totals.live_bytes);
    assert_int_equal(alive.oldest_ns, 9);
    native_lifetimes_free(&lifetimes);
}

TEST(a_block_that_the_table_had_no_room_for_is_counted_and_not_taken_for_a_leak)
{
    struct native_totals totals = {0};
    struct native_lifetimes lifetimes = {.totals = &totals};
    struct sampled alive = {0};

    track(&lifetimes, (struct clr_NativeAllocation){NATIVE_MALLOC, 0, 0x1000, 8, 500}, &alive);
    track(&lifetimes, (struct clr_NativeAllocation){NATIVE_MALLOC, 1, 0x2000, 8, 70}, &alive);
    native_lifetimes_finish(&lifetimes, 0);

    assert_int_equal(alive.bytes, 70);
    assert_int_equal(totals.allocated_bytes, 570);
    assert_int_equal(totals.unfollowed.bytes, 500);
    assert_int_equal(totals.unfollowed.samples, 1);
    native_lifetimes_free(&lifetimes);
}

RUN_TESTS(CASE(equal_stacks_add_up_and_a_native_frame_is_not_its_managed_namesake),
          CASE(bytes_are_charged_to_the_nearest_of_the_users_frames_and_recursion_counts_once),
          CASE(names_are_written_as_their_author_would), CASE(any_text_has_a_name),
          CASE(mappings_are_alive_page_by_page),
          CASE(a_block_that_the_table_had_no_room_for_is_counted_and_not_taken_for_a_leak))
