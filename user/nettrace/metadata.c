#include "nettrace/metadata.h"

#include <errno.h>

#include "base/text.h"
#include "base/util.h"
#include "clr/layout.h"
#include "nettrace/rows.h"

#define TAG_FIELDS_WITH_ARRAYS 2

enum optional_kind {
    OPTIONAL_OPCODE = 1,
    OPTIONAL_KEYWORDS = 3,
    OPTIONAL_MESSAGE = 4,
    OPTIONAL_DESCRIPTION = 5,
    OPTIONAL_PAIR = 6,
    OPTIONAL_PROVIDER_GUID = 7,
    OPTIONAL_LEVEL = 8,
    OPTIONAL_VERSION = 9,
};

/* The three ways in which fields have been described. */
enum dialect {
    DIALECT_4, /* type, then name */
    DIALECT_5, /* size, name, type; in a tag, for events that have arrays */
    DIALECT_6, /* the same, with smaller numbers and UTF-8 */
};

struct describer {
    struct arena *arena;
    enum dialect dialect;
    unsigned fields_left;
};

static const char *utf8_name(struct arena *arena, struct cursor *bytes)
{
    struct cursor text = counted_string(bytes);

    return arena_keep_text(arena, text_from_bytes(text.at, text.left));
}

static const char *utf16_name(struct arena *arena, struct utf16 text)
{
    return arena_keep_text(arena, text_from_utf16(text));
}

static bool describe_scalar(uint32_t code, struct payload_field *field)
{
    static const struct {
        uint8_t code;
        enum field_kind kind;
    } scalars[] = {
        {3, FIELD_BOOL},
        {4, FIELD_CHAR16},
        {5, FIELD_I8},
        {6, FIELD_U8},
        {7, FIELD_I16},
        {8, FIELD_U16},
        {9, FIELD_I32},
        {TYPE_UINT32, FIELD_U32},
        {11, FIELD_I64},
        {TYPE_UINT64, FIELD_U64},
        {13, FIELD_F32},
        {14, FIELD_F64},
        {16, FIELD_I64} /* a date, which EventSource writes as a Windows file time */,
        {17, FIELD_GUID},
        {TYPE_STRING, FIELD_STR},
        {20, FIELD_VARINT},
        {21, FIELD_VARUINT},
        {23, FIELD_CHAR8},
        {26, FIELD_BOOL8},
    };

    for (size_t i = 0; i < ARRAY_SIZE(scalars); i++) {
        if (scalars[i].code == code) {
            field->kind = scalars[i].kind;
            return true;
        }
    }
    return false;
}

static const struct layout *describe_fields(struct describer *describer, struct cursor *bytes,
                                            unsigned depth);

static bool describe_type(struct describer *describer, struct cursor *bytes, struct payload_field *field,
                          unsigned depth)
{
    uint32_t code = describer->dialect == DIALECT_6 ? cursor_u8(bytes) : cursor_u32(bytes);
    struct payload_field *item;

    if (depth > MAX_DESCRIBED_DEPTH)
        return false;
    switch (code) {
    case TYPE_OBJECT:
        field->kind = FIELD_STRUCT;
        field->layout = describe_fields(describer, bytes, depth + 1);
        return field->layout != NULL;
    case TYPE_ARRAY:
        field->form = ARRAY_PREFIXED;
        break;
    case TYPE_FIXED_ARRAY:
        field->form = ARRAY_FIXED;
        break;
    case TYPE_RELATIVE_ARRAY:
        field->form = ARRAY_RELATIVE;
        break;
    case TYPE_ABSOLUTE_ARRAY:
        field->form = ARRAY_ABSOLUTE;
        break;
    default:
        return describe_scalar(code, field);
    }
    field->kind = FIELD_ARRAY;
    field->item = item = arena_alloc(describer->arena, sizeof(*item));
    if (!item || !describe_type(describer, bytes, item, depth + 1))
        return false;
    if (field->form == ARRAY_FIXED)
        field->fixed_count = cursor_u16(bytes);
    return true;
}

static bool describe_field(struct describer *describer, struct cursor *bytes, struct payload_field *field,
                           unsigned depth)
{
    struct cursor own;

    if (describer->dialect == DIALECT_4) {
        bool known = describe_type(describer, bytes, field, depth);

        field->name = utf16_name(describer->arena, cursor_utf16(bytes));
        return known && field->name;
    }
    if (describer->dialect == DIALECT_5) {
        own = cursor_slice(bytes, cursor_u32(bytes) - sizeof(uint32_t));
        field->name = utf16_name(describer->arena, cursor_utf16(&own));
    } else {
        own = cursor_slice(bytes, cursor_u16(bytes));
        field->name = utf8_name(describer->arena, &own);
    }
    return describe_type(describer, &own, field, depth) && field->name && !own.failed;
}

/* NULL if they cannot be understood, which costs only the decoding of that event. */
static const struct layout *describe_fields(struct describer *describer, struct cursor *bytes, unsigned depth)
{
    uint32_t count = describer->dialect == DIALECT_6 ? cursor_u16(bytes) : cursor_u32(bytes);
    struct layout *layout = arena_alloc(describer->arena, sizeof(*layout));
    struct payload_field *fields;

    if (!layout || count > describer->fields_left || count > bytes->left)
        return NULL;
    describer->fields_left -= count;
    fields = arena_alloc(describer->arena, count * sizeof(*fields));
    for (uint32_t i = 0; fields && i < count; i++)
        if (!describe_field(describer, bytes, &fields[i], depth))
            return NULL;
    *layout = (struct layout){fields, count};
    return fields && !bytes->failed ? layout : NULL;
}

static const struct layout *describe(struct arena *arena, enum dialect dialect, struct cursor *bytes)
{
    return describe_fields(&(struct describer){arena, dialect, MAX_DESCRIBED_FIELDS}, bytes, 0);
}

static int define(struct metadata *metadata, uint32_t metadata_id, struct event_type given)
{
    struct event_type *type = arena_alloc(&metadata->arena, sizeof(*type));
    struct event_type **entry = map_get(&metadata->types, metadata_id, sizeof(void *));

    if (!entry || metadata->arena.failed)
        return -ENOMEM;
    *type = event_type_of(provider_named(given.provider_name), given.id, given.version, given.level,
                          given.keywords);
    if (!type->provider_name)
        type->provider_name = given.provider_name;
    if (!type->name) {
        type->name = *given.name ? given.name : NULL;
        type->layout = given.layout;
    }
    *entry = type;
    return 0;
}

static int add_old_row(struct metadata *metadata, struct cursor bytes)
{
    struct arena *arena = &metadata->arena;
    struct metadata_head head = metadata_head_read(&bytes);
    struct event_type given = {
        .id = head.id, .version = head.version, .level = head.level, .keywords = head.keywords};

    if (bytes.failed)
        return -EBADMSG;
    given.provider_name = utf16_name(arena, head.provider);
    given.name = utf16_name(arena, head.name);
    given.layout = describe(arena, DIALECT_4, &bytes);
    while (given.layout && bytes.left) {
        uint32_t size = cursor_u32(&bytes);
        uint8_t kind = cursor_u8(&bytes);
        struct cursor tag = cursor_slice(&bytes, size);

        if (kind == TAG_FIELDS_WITH_ARRAYS)
            given.layout = describe(arena, DIALECT_5, &tag);
    }
    return define(metadata, head.metadata_id, given);
}

static void read_optional(struct cursor bytes, struct event_type *given)
{
    while (bytes.left) {
        uint8_t kind = cursor_u8(&bytes);

        if (kind == OPTIONAL_KEYWORDS)
            given->keywords = cursor_u64(&bytes);
        else if (kind == OPTIONAL_LEVEL)
            given->level = cursor_u8(&bytes);
        else if (kind == OPTIONAL_VERSION)
            given->version = cursor_u8(&bytes);
        else if (kind == OPTIONAL_OPCODE || kind == OPTIONAL_PROVIDER_GUID)
            cursor_take(&bytes, kind == OPTIONAL_OPCODE ? 1 : GUID_BYTES);
        else if (kind == OPTIONAL_MESSAGE || kind == OPTIONAL_DESCRIPTION || kind == OPTIONAL_PAIR)
            for (int strings = 1 + (kind == OPTIONAL_PAIR); strings; strings--)
                counted_string(&bytes);
        else
            return;
    }
}

static int add_row(struct metadata *metadata, struct cursor bytes)
{
    uint32_t metadata_id = (uint32_t)cursor_varint(&bytes);
    struct event_type given = {.provider_name = utf8_name(&metadata->arena, &bytes)};
    struct cursor fields;

    given.id = (uint32_t)cursor_varint(&bytes);
    given.name = utf8_name(&metadata->arena, &bytes);
    fields = bytes;
    given.layout = describe(&metadata->arena, DIALECT_6, &fields);
    for (unsigned count = cursor_u16(&bytes); count && !bytes.failed; count--)
        cursor_take(&bytes, cursor_u16(&bytes));
    read_optional(cursor_slice(&bytes, cursor_u16(&bytes)), &given);
    return bytes.failed ? -EBADMSG : define(metadata, metadata_id, given);
}

int metadata_add_block(struct metadata *metadata, struct cursor body, uint32_t version)
{
    int result = 0;

    if (version < 6) {
        struct rows rows = rows_of(body, version);

        while (!result && rows_next(&rows))
            result = add_old_row(metadata, cursor_over(rows.row.payload, rows.row.payload_size));
        body = rows.bytes;
    } else {
        cursor_take(&body, cursor_u16(&body));
        while (!result && body.left)
            result = add_row(metadata, cursor_slice(&body, cursor_u16(&body)));
    }
    return result || !body.failed ? result : -EBADMSG;
}

const struct event_type *metadata_find(const struct metadata *metadata, uint32_t id)
{
    struct event_type **entry = map_find(&metadata->types, id);

    return entry ? *entry : NULL;
}

void metadata_free(struct metadata *metadata)
{
    map_clear(&metadata->types, NULL);
    arena_free(&metadata->arena);
}
