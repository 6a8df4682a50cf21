/* Growing arrays: a byte buffer to write little-endian data into, and room in an array of any type. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-sizeof-expression): the items can be pointers
/* Makes `array` (a pointer variable) hold at least `needed` items. Yields false without memory. */
#define array_reserve(array, capacity, needed) \
    ((size_t)(needed) <= (capacity) || array_grow(&(array), &(capacity), (needed), sizeof(*(array))))
bool array_grow(void *array, size_t *capacity, size_t needed, size_t item_size);

/* Like calloc, for an array that may be very large. */
void *array_new(size_t count, size_t item_size);

/* An array with its count. A zeroed one is empty; free `items`. */
#define GROWING(type, name) \
    struct {                \
        type *items;        \
        size_t count;       \
        size_t capacity;    \
    } name
#define growing_reserve(array, more) array_reserve((array).items, (array).capacity, (array).count + (more))
/* Yields 0 or -ENOMEM. */
#define growing_add(array, ...) \
    (growing_reserve(array, 1) ? ((array).items[(array).count++] = (__VA_ARGS__), 0) : -ENOMEM)
#define growing_sort(array, compare) \
    ((array).count ? qsort((array).items, (array).count, sizeof(*(array).items), compare) : (void)0)
#define growing_find(array, key, compare) \
    ((array).count ? bsearch(key, (array).items, (array).count, sizeof(*(array).items), compare) : NULL)
// NOLINTEND(bugprone-sizeof-expression)

/* Like a cursor, it remembers a failure, so that a writer checks once after a run of writes. */
struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_u8(struct buffer *buffer, uint8_t value);
void buffer_u16(struct buffer *buffer, uint16_t value);
void buffer_u32(struct buffer *buffer, uint32_t value);
void buffer_u64(struct buffer *buffer, uint64_t value);
void buffer_varint(struct buffer *buffer, uint64_t value);
/* Writes UTF-8 text as UTF-16 with a terminator. */
void buffer_utf16(struct buffer *buffer, const char *text);
void buffer_free(struct buffer *buffer);
