/* Conversions of text, against glibc's iconv. */
#include <iconv.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/text.h"
#include "unit.h"

#define CODE_POINTS 0x110000

static size_t convert(const char *to, const uint32_t *points, size_t count, char *out, size_t room)
{
    iconv_t converter = iconv_open(to, "WCHAR_T");
    char *in = (char *)points;
    size_t in_bytes = count * sizeof(*points);
    size_t left = room;

    assert_int_equal(iconv(converter, &in, &in_bytes, &out, &left), 0);
    iconv_close(converter);
    return room - left;
}

static void assert_text(char *text, const char *expected)
{
    assert_true(text && !strcmp(text, expected));
    free(text);
}

TEST(every_code_point_converts_both_ways)
{
    static uint32_t points[CODE_POINTS];
    static char narrow[sizeof(points)];
    static char wide[sizeof(points)];
    struct buffer buffer = {0};
    size_t count = 0;
    size_t narrow_bytes;
    size_t wide_bytes;

    for (uint32_t point = 1; point < CODE_POINTS; point++)
        if (point < 0xd800 || point > 0xdfff)
            points[count++] = point;
    narrow_bytes = convert("UTF-8", points, count, narrow, sizeof(narrow));
    wide_bytes = convert("UTF-16LE", points, count, wide, sizeof(wide));
    assert_text(text_from_utf16((struct utf16){(uint8_t *)wide, wide_bytes / 2}), narrow);
    assert_text(text_from_bytes(narrow, narrow_bytes), narrow);
    buffer_utf16(&buffer, narrow);
    assert_int_equal(buffer.size, wide_bytes + 2);
    assert_true(!memcmp(buffer.bytes, wide, buffer.size));
    buffer_free(&buffer);
}

TEST(invalid_sequences_are_left_out)
{
    /* A stray continuation, an overlong slash, a surrogate, a point past the last, and two that are cut. */
    static const char narrow[] = "g\x80h\xc0\xafi\xed\xa0\x80j\xf4\x90\x80\x80k\xe2\x82l\xff\xf0\x9f";
    static const uint16_t wide[] = {'g', 0xdc00, 'h', 0xd800, 'i', 0xd800, 0xd83d, 0xde00, 0xd800};
    struct buffer buffer = {0};

    assert_text(text_from_bytes(narrow, strlen(narrow)), "ghijkl");
    assert_text(text_from_utf16((struct utf16){(const uint8_t *)wide, ARRAY_SIZE(wide)}), "ghi\U0001f600");
    buffer_utf16(&buffer, narrow);
    assert_int_equal(buffer.size, sizeof(u"ghijkl"));
    assert_memory_equal(buffer.bytes, u"ghijkl", buffer.size);
    buffer_free(&buffer);
}

RUN_TESTS(CASE(every_code_point_converts_both_ways), CASE(invalid_sequences_are_left_out))
