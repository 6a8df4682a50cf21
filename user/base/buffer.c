#include "base/buffer.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/unicode.h"
#include "base/util.h"

/* Enough for most events, which would otherwise be moved several times as they are written. */
#define LEAST_BUFFER_BYTES 512
#define HUGE_ARRAY_BYTES ((size_t)8 * 1024 * 1024)

/* Filling a large array is otherwise mostly page faults. */
static void *with_huge_pages(void *items, size_t size)
{
    uintptr_t page = (uintptr_t)items & -(uintptr_t)getpagesize();

    if (items && size >= HUGE_ARRAY_BYTES)
        madvise((void *)page, (uintptr_t)items + malloc_usable_size(items) - page, MADV_HUGEPAGE);
    return items;
}

void *array_new(size_t count, size_t item_size)
{
    return with_huge_pages(calloc(count, item_size), count * item_size);
}

bool array_grow(void *array, size_t *capacity, size_t needed, size_t item_size)
{
    size_t wanted = max_u64(max_u64(needed, 16), *capacity + *capacity / 2);
    void *items;

    memcpy(&items, array, sizeof(items));
    items = with_huge_pages(reallocarray(items, wanted, item_size), wanted * item_size);
    if (!items)
        return false;
    memcpy(array, &items, sizeof(items));
    *capacity = wanted;
    return true;
}

static bool make_room(struct buffer *buffer, size_t size)
{
    if (!buffer->failed &&
        !array_reserve(buffer->bytes, buffer->capacity, max_u64(buffer->size + size, LEAST_BUFFER_BYTES)))
        buffer->failed = true;
    return !buffer->failed;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size && make_room(buffer, size)) {
        memcpy(buffer->bytes + buffer->size, bytes, size);
        buffer->size += size;
    }
}

void buffer_u8(struct buffer *buffer, uint8_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

void buffer_u16(struct buffer *buffer, uint16_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

void buffer_u32(struct buffer *buffer, uint32_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

void buffer_u64(struct buffer *buffer, uint64_t value)
{
    buffer_add(buffer, &value, sizeof(value));
}

void buffer_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)value | 0x80;
    bytes[size++] = (uint8_t)value;
    buffer_add(buffer, bytes, size);
}

void buffer_utf16(struct buffer *buffer, const char *text)
{
    for (struct cursor rest = cursor_over(text, strlen(text)); rest.left;) {
        uint32_t point = utf8_next(&rest);

        if (point < 0x10000) {
            buffer_u16(buffer, (uint16_t)point);
        } else if (point != NO_CODE_POINT) {
            buffer_u16(buffer, (uint16_t)(0xd800 | (point - 0x10000) >> 10));
            buffer_u16(buffer, (uint16_t)(0xdc00 | (point & 0x3ff)));
        }
    }
    buffer_u16(buffer, 0);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
