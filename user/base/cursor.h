/* The one bounds-checked way to read bytes from outside. A read past the end yields zeroes and sets `failed`,
 * which stays set, so a parser checks once after a run of reads. Little-endian; needs only memcpy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* UTF-16LE text in someone else's buffer: unaligned, and without its terminator. */
struct utf16 {
    const uint8_t *bytes;
    size_t units;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

/* Steps over `size` bytes and returns where they start, or NULL if they are not all there. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
    const uint8_t *start = cursor->at;

    if (__builtin_expect(cursor->failed || size > cursor->left, 0)) {
        cursor->failed = true;
        cursor->left = 0;
        return NULL;
    }
    if (size) {
        cursor->at += size;
        cursor->left -= size;
    }
    return start;
}

/* Steps over `size` bytes and returns a cursor over just them. */
static inline struct cursor cursor_slice(struct cursor *cursor, size_t size)
{
    const uint8_t *start = cursor_take(cursor, size);

    return (struct cursor){.at = start, .left = cursor->failed ? 0 : size, .failed = cursor->failed};
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const uint8_t *start = cursor_take(cursor, size);

    if (start)
        memcpy(out, start, size);
    else
        memset(out, 0, size);
}

#define CURSOR_READER(name, type)                           \
    static inline type cursor_##name(struct cursor *cursor) \
    {                                                       \
        type value;                                         \
        cursor_copy(cursor, &value, sizeof(value));         \
        return value;                                       \
    }
CURSOR_READER(u8, uint8_t)
CURSOR_READER(u16, uint16_t)
CURSOR_READER(u32, uint32_t)
CURSOR_READER(u64, uint64_t)
CURSOR_READER(f32, float)
CURSOR_READER(f64, double)

static inline uint64_t cursor_pointer(struct cursor *cursor, unsigned pointer_size)
{
    return pointer_size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
}

/* Seven bits to a byte, least significant first. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_take(cursor, SIZE_MAX);
    return 0;
}

/* Reads bytes that end with a zero, and returns them without it. */
static inline struct cursor cursor_string(struct cursor *cursor)
{
    struct cursor text = cursor_over(cursor->at, 0);

    while (cursor_u8(cursor))
        text.left++;
    return text;
}

/* Reads text that ends with a zero unit. */
static inline struct utf16 cursor_utf16(struct cursor *cursor)
{
    struct utf16 text = {.bytes = cursor->at};
    size_t most = cursor->left / 2;

    /* Four units at a step, since every allocation sample has a type's name. */
    for (uint64_t four; text.units + 4 <= most; text.units += 4) {
        memcpy(&four, text.bytes + 2 * text.units, sizeof(four));
        if ((four - 0x0001000100010001) & ~four & 0x8000800080008000)
            break;
    }
    while (text.units < most && (text.bytes[2 * text.units] || text.bytes[2 * text.units + 1]))
        text.units++;
    cursor_take(cursor, 2 * text.units + 2);
    return text;
}

static inline bool utf16_is(struct utf16 text, const char *ascii)
{
    for (size_t i = 0; i < text.units; i++)
        if (!ascii[i] || text.bytes[2 * i] != (uint8_t)ascii[i] || text.bytes[2 * i + 1])
            return false;
    return !ascii[text.units];
}
