#include "../unit.h"

#include <stdlib.h>

#include "analysis/gc/histogram.h"

#define VALUES 3000

static int compare(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

TEST(percentiles_are_within_0_4_percent_of_sorting)
{
    static uint64_t values[VALUES];
    uint64_t seed = 3;

    for (int round = 0; round < 100; round++) {
        struct histogram histogram = {0};
        size_t count = 1 + random_below(&seed, VALUES);

        for (size_t i = 0; i < count; i++) {
            values[i] =
                random_next(&seed) >> (64 - HISTOGRAM_MAX_BITS + random_below(&seed, HISTOGRAM_MAX_BITS));
            histogram_add(&histogram, values[i]);
        }
        qsort(values, count, sizeof(*values), compare);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = values[(count * percent + 99) / 100 - 1];

            assert_in_range(histogram_percentile(&histogram, percent), exact - exact / 250,
                            exact + exact / 250);
        }
    }
}

TEST(the_ends_of_the_range)
{
    struct histogram histogram = {0};

    assert_int_equal(histogram_percentile(&histogram, 50), 0);
    histogram_add(&histogram, UINT64_MAX);
    assert_int_equal(histogram_percentile(&histogram, 50), UINT64_MAX);
}

RUN_TESTS(CASE(percentiles_are_within_0_4_percent_of_sorting), CASE(the_ends_of_the_range))
