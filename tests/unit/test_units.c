#include "unit.h"

#include "base/units.h"

TEST(durations_in_every_spelling)
{
    static const char *const ninety_seconds[] = {"90",       "90s",         " 90 S\r\n", "90000ms",
                                                 "1.5m",     "1.5 Minutes", "1m30s",     "1 min 30 sec",
                                                 "00:01:30", "0:00:01:30",  "0.025h"};
    static const char *const mistakes[] = {"",          " ",      "s",    "-5",          "1e3",  "0x10",
                                           "inf",       "1,5s",   "1..2", "5 5",         "1m30", "1:30",
                                           "1:2:3:4:5", "00:01:", "5mm",  "99999999999d"};
    uint64_t duration_ns;
    struct error error;

    for (size_t i = 0; i < ARRAY_SIZE(ninety_seconds); i++) {
        assert_int_equal(parse_duration(ninety_seconds[i], &duration_ns, &error), 0);
        assert_int_equal(duration_ns, 90 * NS_PER_S);
    }
    for (size_t i = 0; i < ARRAY_SIZE(mistakes); i++)
        assert_true(parse_duration(mistakes[i], &duration_ns, &error) < 0);
}

TEST(sizes_in_every_spelling)
{
    static const char *const half_a_mebibyte[] = {"524288", "512K", "512 kB", "512KiB", "0.5m"};
    uint64_t bytes;
    struct error error;

    for (size_t i = 0; i < ARRAY_SIZE(half_a_mebibyte); i++) {
        assert_int_equal(parse_size(half_a_mebibyte[i], &bytes, &error), 0);
        assert_int_equal(bytes, 524288);
    }
    assert_true(parse_size("8 cubits", &bytes, &error) < 0);
}

TEST(quantities_show_three_digits)
{
    assert_string_equal(show_bytes(999).text, "999 B");
    assert_string_equal(show_bytes(9996).text, "10.0 kB");
    assert_string_equal(show_bytes(999600).text, "1.00 MB");
    assert_string_equal(show_duration(12345678).text, "12.3 ms");
    assert_string_equal(show_duration(7200 * NS_PER_S).text, "7200 s");
    assert_string_equal(show_timestamp(1700000000 * NS_PER_S + 42).text, "2023-11-14T22:13:20.000000042Z");
}

RUN_TESTS(CASE(durations_in_every_spelling), CASE(sizes_in_every_spelling),
          CASE(quantities_show_three_digits))
