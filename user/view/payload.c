#include "view/payload.h"

#include <inttypes.h>
#include <math.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/layout.h"

struct decoder {
    struct payload payload;
    enum field_style style;
    struct cursor whole;
    size_t located_bytes; /* decoded through arrays that lie elsewhere */
};

static struct json_object *owned_text(char *text)
{
    struct json_object *value = text ? json_object_new_string(text) : NULL;

    free(text);
    return value;
}

static struct json_object *hex_bytes(struct cursor bytes)
{
    char *text = calloc(2 * bytes.left + 1, 1);

    for (size_t i = 0; text && i < bytes.left; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes.at[i]);
    return owned_text(text);
}

static struct json_object *guid(struct cursor *bytes)
{
    uint32_t first = cursor_u32(bytes);
    uint16_t second = cursor_u16(bytes);
    uint16_t third = cursor_u16(bytes);
    uint64_t rest = __builtin_bswap64(cursor_u64(bytes));
    char text[40];

    snprintf(text, sizeof(text), "%08x-%04x-%04x-%04" PRIx64 "-%012" PRIx64, first, second, third, rest >> 48,
             rest << 16 >> 16);
    return json_object_new_string(text);
}

static struct json_object *identifier(const struct decoder *decoder, uint64_t value)
{
    char text[24];

    if (decoder->style == FIELDS_AS_NUMBERS)
        return json_object_new_uint64(value);
    snprintf(text, sizeof(text), "0x%" PRIx64, value);
    return json_object_new_string(text);
}

static struct json_object *enumerated(const struct decoder *decoder, const struct enum_names *names,
                                      uint32_t value)
{
    if (decoder->style == FIELDS_AS_WORDS && names && value < names->count)
        return json_object_new_string(name_of(names, value));
    return json_object_new_uint64(value);
}

/* JSON has no infinity and no NaN. */
static struct json_object *real(double value, int digits)
{
    char text[32];

    snprintf(text, sizeof(text), "%.*g", digits, value);
    return isfinite(value) ? json_object_new_double_s(value, text) : json_object_new_string(text);
}

static struct json_object *decode_struct(struct decoder *decoder, const struct layout *layout);

static struct json_object *decode_value(struct decoder *decoder, const struct payload_field *field,
                                        uint64_t count);

static struct json_object *characters(struct cursor text, enum field_kind kind)
{
    return owned_text(kind == FIELD_CHAR8 ? text_from_bytes(text.at, text.left)
                                          : text_from_utf16((struct utf16){text.at, text.left / 2}));
}

/* Keeps the items that are whole, and stops at the first that is not. */
static struct json_object *decode_items(struct decoder *decoder, const struct payload_field *item,
                                        uint64_t count)
{
    struct cursor *bytes = &decoder->payload.bytes;
    struct json_object *array;

    if (item->kind == FIELD_CHAR8 || item->kind == FIELD_CHAR16)
        return characters(cursor_slice(bytes, min_u64(count << (item->kind == FIELD_CHAR16), bytes->left)),
                          item->kind);
    array = json_object_new_array();
    for (uint64_t i = 0; array && i < count; i++) {
        struct cursor before = *bytes;
        struct json_object *value = decode_value(decoder, item, 0);

        if (bytes->failed || bytes->left == before.left || json_object_array_add(array, value)) {
            json_object_put(value);
            *bytes = before;
            break;
        }
    }
    return array;
}

/* The items lie after the fixed fields. Each byte there is decoded once at most, whatever points to it. */
static struct json_object *decode_located(struct decoder *decoder, const struct payload_field *field)
{
    struct cursor *bytes = &decoder->payload.bytes;
    uint16_t offset = cursor_u16(bytes);
    uint16_t size = cursor_u16(bytes);
    struct cursor place = field->form == ARRAY_RELATIVE ? *bytes : decoder->whole;
    struct decoder inner = *decoder;

    cursor_take(&place, offset);
    inner.payload.bytes = cursor_slice(&place, min_u64(size, decoder->whole.left - decoder->located_bytes));
    decoder->located_bytes += inner.payload.bytes.left;
    inner.located_bytes = decoder->whole.left;
    return decode_items(&inner, field->item, inner.payload.bytes.left);
}

static struct json_object *decode_array(struct decoder *decoder, const struct payload_field *field,
                                        uint64_t count)
{
    if (field->form == ARRAY_RELATIVE || field->form == ARRAY_ABSOLUTE)
        return decode_located(decoder, field);
    if (field->form != ARRAY_COUNTED)
        count = field->form == ARRAY_FIXED ? field->fixed_count : cursor_u16(&decoder->payload.bytes);
    return decode_items(decoder, field->item, count);
}

static int64_t zigzag(uint64_t value)
{
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

/* `count` is the value of the field's count, if it has one. */
static struct json_object *decode_value(struct decoder *decoder, const struct payload_field *field,
                                        uint64_t count)
{
    struct cursor *bytes = &decoder->payload.bytes;

    switch (field->kind) {
    case FIELD_BYTES:
        return hex_bytes(cursor_slice(bytes, count));
    case FIELD_ARRAY:
        return decode_array(decoder, field, count);
    case FIELD_I8:
        return json_object_new_int((int8_t)cursor_u8(bytes));
    case FIELD_I16:
        return json_object_new_int((int16_t)cursor_u16(bytes));
    case FIELD_I64:
        return json_object_new_int64((int64_t)cursor_u64(bytes));
    case FIELD_BOOL8:
        return json_object_new_boolean(cursor_u8(bytes) != 0);
    case FIELD_CHAR8:
    case FIELD_CHAR16:
        return characters(cursor_slice(bytes, field->kind == FIELD_CHAR8 ? 1 : 2), field->kind);
    case FIELD_VARINT:
        return json_object_new_int64(zigzag(cursor_varint(bytes)));
    case FIELD_VARUINT:
        return json_object_new_uint64(cursor_varint(bytes));
    case FIELD_U8:
        return json_object_new_uint64(cursor_u8(bytes));
    case FIELD_U16:
        return json_object_new_uint64(cursor_u16(bytes));
    case FIELD_U32:
        return enumerated(decoder, field->names, cursor_u32(bytes));
    case FIELD_U64:
        return json_object_new_uint64(cursor_u64(bytes));
    case FIELD_I32:
        return json_object_new_int((int32_t)cursor_u32(bytes));
    case FIELD_X32:
        return identifier(decoder, cursor_u32(bytes));
    case FIELD_X64:
        return identifier(decoder, cursor_u64(bytes));
    case FIELD_F32:
        return real(cursor_f32(bytes), 7);
    case FIELD_F64:
        return real(cursor_f64(bytes), 15);
    case FIELD_BOOL:
        return json_object_new_boolean(cursor_u32(bytes) != 0);
    case FIELD_PTR:
        return identifier(decoder, cursor_pointer(bytes, decoder->payload.pointer_size));
    case FIELD_SIZE:
        return json_object_new_uint64(cursor_pointer(bytes, decoder->payload.pointer_size));
    case FIELD_GUID:
        return guid(bytes);
    case FIELD_STR:
        return owned_text(text_from_utf16(cursor_utf16(bytes)));
    case FIELD_ASTR:
        return characters(cursor_string(bytes), FIELD_CHAR8);
    case FIELD_STRUCT:
        return decode_struct(decoder, field->layout);
    }
    return NULL;
}

/* Stops before the first field that is not whole: an older version of an event simply ends early. */
static struct json_object *decode_struct(struct decoder *decoder, const struct layout *layout)
{
    struct json_object *object = json_object_new_object();

    for (size_t i = 0; object && layout && i < layout->count; i++) {
        const struct payload_field *field = &layout->fields[i];
        struct cursor before = decoder->payload.bytes;
        uint64_t count =
            field->count ? json_object_get_uint64(json_object_object_get(object, field->count)) : 0;
        struct json_object *value = decode_value(decoder, field, count);

        if (decoder->payload.bytes.failed) {
            json_object_put(value);
            decoder->payload.bytes = before;
            break;
        }
        json_put(object, field->name, value);
    }
    return object;
}

static struct json_object *decode_whole(struct payload payload, const struct layout *layout,
                                        enum field_style style)
{
    struct decoder decoder = {payload, style, payload.bytes, 0};
    struct json_object *object = decode_struct(&decoder, layout);

    if (object && decoder.payload.bytes.left > decoder.located_bytes)
        json_put(object, "RemainingBytes", hex_bytes(decoder.payload.bytes));
    return object;
}

struct json_object *payload_decode(const struct event *event, enum field_style style)
{
    struct json_object *fields = decode_whole(event->payload, event->type->layout, style);

    if (event->type->key == EVENT_GCDynamicEvent) {
        struct payload payload = event->payload;
        struct clr_GCDynamicEvent dynamic = clr_read_GCDynamicEvent(&payload);
        const struct layout *layout = dynamic_layout(dynamic.Name);

        if (layout && !payload.bytes.failed)
            json_put(fields, "Data", decode_whole(dynamic.Data, layout, style));
    }
    return fields;
}
