#include "../unit.h"

#include "analysis/stacks/profile.h"

static void add(struct profile *profile, enum frame_code inner_code, uint64_t bytes)
{
    const struct frame *frames[] = {profile_frame(profile, "deflate", inner_code),
                                    profile_frame(profile, "Program.Main", FRAME_MANAGED)};
    struct site site = {.type = profile_type_named(profile, "malloc"),
                        .depth = ARRAY_SIZE(frames),
                        .frames = frames,
                        .bytes = bytes,
                        .samples = 1};

    assert_int_equal(profile_add(profile, &site), 0);
}

TEST(equal_stacks_add_up_and_a_native_frame_is_not_its_managed_namesake)
{
    struct profile profile = {0};
    const struct sites *sites = &profile.lists[LIST_MAIN];

    add(&profile, FRAME_NATIVE, 30);
    add(&profile, FRAME_MANAGED, 50);
    add(&profile, FRAME_NATIVE, 40);
    assert_int_equal(profile_finish(&profile), 0);

    assert_int_equal(sites->count, 2);
    assert_int_equal(sites->items[0]->frames[0]->code, FRAME_NATIVE);
    assert_int_equal(sites->items[0]->bytes, 70);
    assert_int_equal(sites->items[0]->samples, 2);
    assert_int_equal(sites->items[1]->frames[0]->code, FRAME_MANAGED);
    assert_ptr_equal(sites->items[0]->frames[1], sites->items[1]->frames[1]);
    assert_int_equal(profile.type_count, 1);
    assert_int_equal(profile.types[0]->bytes, 120);
    profile_free(&profile);
}

RUN_TESTS(CASE(equal_stacks_add_up_and_a_native_frame_is_not_its_managed_namesake))
