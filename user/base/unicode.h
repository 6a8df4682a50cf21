/* Code points from and to UTF-8 and UTF-16. The probe library can link no library for this, and iconv would
 * load modules that a target's image may lack, and take locks that a forked child may find held. */
#pragma once

#include "base/cursor.h"

#define NO_CODE_POINT UINT32_MAX
#define MAX_UTF8_BYTES 4

static inline bool is_surrogate(uint32_t point)
{
    return point >= 0xd800 && point <= 0xdfff;
}

/* Both take one code point, or one unit that starts none, for which they give NO_CODE_POINT. */
static inline uint32_t utf16_next(struct cursor *text)
{
    uint32_t first = cursor_u16(text);
    struct cursor ahead = *text;
    uint32_t second;

    if (!is_surrogate(first))
        return first;
    second = cursor_u16(&ahead);
    if (first >= 0xdc00 || !is_surrogate(second) || second < 0xdc00)
        return NO_CODE_POINT;
    *text = ahead;
    return 0x10000 + ((first & 0x3ff) << 10 | (second & 0x3ff));
}

static inline uint32_t utf8_next(struct cursor *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t point = cursor_u8(text);
    int more = (point >= 0xc0) + (point >= 0xe0) + (point >= 0xf0);
    struct cursor ahead = *text;

    if (!more || point >= 0xf8)
        return point < 0x80 ? point : NO_CODE_POINT;
    point &= 0x3fU >> more;
    for (int i = 0; i < more; i++) {
        uint8_t byte = cursor_u8(&ahead);

        if ((byte & 0xc0) != 0x80)
            return NO_CODE_POINT;
        point = point << 6 | (byte & 0x3f);
    }
    if (point < least[more] || point > 0x10ffff || is_surrogate(point))
        return NO_CODE_POINT;
    *text = ahead;
    return point;
}

/* Returns how many bytes it wrote, which for NO_CODE_POINT is none. */
static inline size_t utf8_put(char *out, uint32_t point)
{
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    size_t count = 0;

    if (point == NO_CODE_POINT)
        return 0;
    out[count++] = (char)(more ? 0xff80 >> more | point >> 6 * more : point);
    while (more--)
        out[count++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    return count;
}
