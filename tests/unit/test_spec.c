#include "unit.h"

#include "base/scope.h"
#include "clr/spec.h"

static void assert_means(const char *text, enum provider provider, uint64_t keywords, uint32_t level)
{
    struct provider_state providers[PROVIDER_COUNT] = {0};
    struct error error;

    assert_int_equal(spec_parse(text, providers, &error), 0);
    assert_true(providers[provider].enabled);
    assert_int_equal(providers[provider].keywords, keywords);
    assert_int_equal(provider_level(&providers[provider]), level);
}

TEST(every_spelling_gives_the_same_state)
{
    static const char *const spellings[] = {
        "Microsoft-Windows-DotNETRuntime:0x9:5",
        "microsoft-windows-dotnetruntime:9:Verbose",
        "RUNTIME:GC+Loader:VERBOSE",
        " runtime : gc + loader : 5 \r\n",
        "runtime:GCKeyword|LoaderKeyword:0",
        "runtime:0X0000000000000009:LogAlways",
        "runtime:gc:4,runtime:loader:5,",
        "runtime:gc+0x8:9:",
    };

    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
        assert_means(spellings[i], PROVIDER_RUNTIME, 0x9, LEVEL_VERBOSE);
}

TEST(what_is_left_out_has_a_default)
{
    assert_means("runtime", PROVIDER_RUNTIME, KEYWORD_GC, LEVEL_INFORMATIONAL);
    assert_means("private::verbose", PROVIDER_PRIVATE, KEYWORD_GC, LEVEL_VERBOSE);
    assert_means("runtime:10", PROVIDER_RUNTIME, 0x10, LEVEL_INFORMATIONAL);
    assert_means("stress:*", PROVIDER_STRESS, UINT64_MAX, LEVEL_INFORMATIONAL);
}

TEST(mistakes_are_refused)
{
    static const char *const mistakes[] = {
        "",
        ",",
        "gc",
        ":1:4",
        "runtime:gc+",
        "runtime:0x",
        "runtime:0x1ffffffffffffffff",
        "runtime:-2",
        "runtime:gc:-1",
        "runtime:gc:4:Key=1",
        "private:jit",
        "System.Runtime",
    };

    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++) {
        struct provider_state providers[PROVIDER_COUNT] = {0};
        struct error error = {0};

        assert_int_equal(spec_parse(mistakes[i], providers, &error), -EINVAL);
        assert_true(strlen(error.text) > 20);
    }
}

TEST(any_state_prints_as_a_spec_that_parses_back)
{
    uint64_t seed = 1;

    for (int round = 0; round < 2000; round++) {
        enum provider provider = random_below(&seed, PROVIDER_COUNT);
        struct provider_state given = {random_next(&seed) >> random_below(&seed, 64), random_below(&seed, 6),
                                       1};
        SCOPED_MEMORY char *text = NULL;
        size_t size;
        FILE *out = open_memstream(&text, &size);

        spec_print(out, provider, &given);
        fclose(out);
        assert_means(text, provider, given.keywords, provider_level(&given));
    }
}

TEST(a_union_passes_whatever_either_part_passes)
{
    uint64_t seed = 2;

    for (int round = 0; round < 20000; round++) {
        struct provider_state a = {random_below(&seed, 8), random_below(&seed, 6), random_below(&seed, 2)};
        struct provider_state b = {random_below(&seed, 8), random_below(&seed, 6), random_below(&seed, 2)};
        struct provider_state both = a;
        uint64_t keywords = random_below(&seed, 8);
        uint32_t level = random_below(&seed, 6);

        provider_merge(&both, &b);
        assert_true(provider_passes(&both, keywords, level) >=
                    (provider_passes(&a, keywords, level) || provider_passes(&b, keywords, level)));
    }
}

RUN_TESTS(CASE(every_spelling_gives_the_same_state), CASE(what_is_left_out_has_a_default),
          CASE(mistakes_are_refused), CASE(any_state_prints_as_a_spec_that_parses_back),
          CASE(a_union_passes_whatever_either_part_passes))
