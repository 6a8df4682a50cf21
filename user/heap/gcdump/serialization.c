#include "heap/gcdump/serialization.h"

#include "base/text.h"

static struct cursor from(struct cursor file, uint64_t offset)
{
    cursor_take(&file, offset);
    return file;
}

static void expect(struct cursor *at, bool holds)
{
    if (!holds)
        cursor_take(at, SIZE_MAX);
}

static bool begins_object(uint8_t tag)
{
    return tag == TAG_OBJECT || tag == TAG_PRIVATE_OBJECT;
}

static void take_class(struct cursor *at, struct serialized_class *class)
{
    expect(at, begins_object(cursor_u8(at)));
    expect(at, cursor_u8(at) == TAG_NULL);
    class->version = cursor_u32(at);
    class->least_reader = cursor_u32(at);
    class->name = serialization_take_text(at);
    expect(at, cursor_u8(at) == TAG_END);
}

bool serialization_begin(struct cursor file, struct cursor *at, struct serialized_class *class)
{
    uint8_t tag = cursor_u8(at);
    struct cursor earlier;

    *class = (struct serialized_class){0};
    if (tag == TAG_NULL)
        return false;
    expect(at, begins_object(tag));
    if (at->left && *at->at == TAG_REFERENCE) {
        cursor_u8(at);
        earlier = from(file, cursor_u32(at));
        take_class(&earlier, class);
        expect(at, !earlier.failed);
    } else {
        take_class(at, class);
    }
    return !at->failed;
}

/* The file's last word leads to a trailer, and that to the table of labels. */
void serialization_skip_region(struct cursor file, struct cursor *at)
{
    struct cursor table = from(file, file.left - sizeof(uint32_t));
    uint32_t number = cursor_u32(at);
    struct cursor end;

    for (int i = 0; i < 2; i++)
        table = from(file, cursor_u32(&table));
    expect(at, number < cursor_u32(&table));
    cursor_take(&table, number * sizeof(uint32_t));
    end = from(file, cursor_u32(&table));
    expect(at, !table.failed && !end.failed && end.left <= at->left);
    if (!at->failed)
        *at = end;
}

void serialization_end(struct cursor file, struct cursor *at)
{
    for (uint8_t tag; (tag = cursor_u8(at)) != TAG_END && !at->failed;) {
        if (tag >= TAG_BYTE && tag <= TAG_INT64)
            cursor_take(at, 1U << (tag - TAG_BYTE));
        else if (tag == TAG_REGION)
            serialization_skip_region(file, at);
        else if (tag == TAG_STRING)
            serialization_take_text(at);
        else
            cursor_take(at, tag == TAG_BLOB ? cursor_u32(at) : SIZE_MAX);
    }
}

/* A text is its length in UTF-16 units, and then each unit as UTF-8 would have a character of that number. */
static unsigned more_bytes(uint8_t first)
{
    return first < 0x80 ? 0 : first < 0xe0 ? 1 : 2;
}

struct cursor serialization_take_text(struct cursor *at)
{
    int32_t units = (int32_t)cursor_u32(at);
    struct cursor text = *at;

    for (; units > 0 && !at->failed; units--)
        cursor_take(at, more_bytes(cursor_u8(at)));
    return cursor_slice(&text, at->failed ? 0 : text.left - at->left);
}

char *serialization_decode(struct cursor text)
{
    __attribute__((cleanup(buffer_free))) struct buffer units = {0};

    while (text.left) {
        uint8_t first = cursor_u8(&text);
        uint32_t unit = first & (more_bytes(first) ? 0x3fU >> more_bytes(first) : 0x7fU);

        for (unsigned more = more_bytes(first); more; more--)
            unit = unit << 6 | (cursor_u8(&text) & 0x3f);
        if (unit)
            buffer_u16(&units, (uint16_t)unit);
    }
    return units.failed ? NULL : text_from_utf16((struct utf16){units.bytes, units.size / 2});
}

void serialization_put_text(struct buffer *out, const char *text)
{
    __attribute__((cleanup(buffer_free))) struct buffer wide = {0};
    struct cursor units;

    buffer_utf16(&wide, text);
    out->failed |= wide.failed;
    units = cursor_over(wide.bytes, wide.failed ? 0 : wide.size - sizeof(uint16_t));
    buffer_u32(out, (uint32_t)units.left / 2);
    while (units.left) {
        uint16_t unit = cursor_u16(&units);
        unsigned more = unit < 0x80 ? 0 : unit < 0x800 ? 1 : 2;

        buffer_u8(out, (uint8_t)((more ? 0xff80U >> more : 0) | unit >> 6 * more));
        while (more--)
            buffer_u8(out, 0x80 | (unit >> 6 * more & 0x3f));
    }
}

void serialization_put_class(struct buffer *out, const char *name, uint32_t version, uint32_t least_reader)
{
    buffer_u8(out, TAG_OBJECT);
    buffer_u8(out, TAG_NULL);
    buffer_u32(out, version);
    buffer_u32(out, least_reader);
    serialization_put_text(out, name);
    buffer_u8(out, TAG_END);
}

int32_t serialization_take_compressed(struct cursor *at)
{
    uint8_t byte = cursor_u8(at);
    uint32_t value = (byte & 0x3fU) - (byte & 0x40U);

    for (int more = 4; more && (byte & 0x80); more--) {
        byte = cursor_u8(at);
        value = value << 7 | (byte & 0x7f);
    }
    return (int32_t)value;
}

void serialization_put_compressed(struct buffer *out, int32_t value)
{
    uint8_t bytes[5];
    size_t first = sizeof(bytes) - 1;

    for (bytes[first] = value & 0x7f; value >> 6 != value >> 31;) {
        value >>= 7;
        bytes[--first] = (uint8_t)value | 0x80;
    }
    buffer_add(out, bytes + first, sizeof(bytes) - first);
}
