#include "symbols/signature.h"

#include "base/util.h"

#define MAX_DEPTH 64
#define MAX_SIGNATURE_BYTES 4096
#define MAX_RANK 32

enum method_flag {
    METHOD_INSTANTIATED = 0x04,
    METHOD_BY_SLOT = 0x08,
    METHOD_MEMBER_REF = 0x10,
    METHOD_CONSTRAINED = 0x20,
    METHOD_HAS_OWNER = 0x40,
    METHOD_NEW_CONTEXT = 0x80,
};

enum element {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_BY_REF = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_GENERIC = 0x15,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_OTHER_MODULE = 0x3f,
};

static const char *const primitives[] = {
    [0x01] = "Void",
    "Boolean",
    "Char",
    "SByte",
    "Byte",
    "Int16",
    "UInt16",
    "Int32",
    "UInt32",
    "Int64",
    "UInt64",
    "Single",
    "Double",
    "String",
    [0x16] = "TypedReference",
    [0x18] = "IntPtr",
    "UIntPtr",
    [0x1c] = "Object",
    [0x3e] = "__Canon",
};

struct reader {
    struct cursor bytes;
    const struct signature_scope *scope;
    const struct ecma *context; /* of the type arguments, wherever their generic type is from */
    FILE *out;
};

/* ECMA's compressed integer: one, two or four bytes, most significant first. */
static uint32_t read_number(struct cursor *bytes)
{
    uint32_t value = cursor_u8(bytes);
    int more = value < 0x80 ? 0 : 1 + 2 * (value >= 0xc0);

    value &= more ? 0x3f : 0x7f;
    while (more--)
        value = value << 8 | cursor_u8(bytes);
    return value;
}

static void write_text(const struct reader *reader, const char *text)
{
    if (reader->out)
        fputs(text, reader->out);
}

static const struct ecma *read_module(struct reader *reader)
{
    uint32_t index = read_number(&reader->bytes);

    return index ? reader->scope->module(reader->scope->context, index) : reader->scope->own;
}

static void read_token(struct reader *reader, const struct ecma *module)
{
    uint32_t coded = read_number(&reader->bytes);

    if (reader->out && module && (coded & 3) <= 1)
        ecma_write_type(module, TOKEN(coded & 3 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, coded >> 2 & 0xffffff),
                        reader->out);
    else
        write_text(reader, "?");
}

static void read_shape(struct reader *reader)
{
    uint32_t rank = read_number(&reader->bytes);

    write_text(reader, "[");
    for (uint32_t i = 1; i < rank && i < MAX_RANK; i++)
        write_text(reader, ",");
    write_text(reader, "]");
    for (int lists = rank ? 2 : 0; lists; lists--) /* sizes, then lower bounds */
        for (uint32_t count = read_number(&reader->bytes); count && !reader->bytes.failed; count--)
            read_number(&reader->bytes);
}

/* Returns the module that defines the type. */
static const struct ecma *read_type(struct reader *reader, const struct ecma *module, unsigned depth)
{
    uint8_t element = depth < MAX_DEPTH ? cursor_u8(&reader->bytes) : 0;

    switch (element) {
    case ELEMENT_OTHER_MODULE:
        return read_type(reader, read_module(reader), depth + 1);
    case ELEMENT_CLASS:
    case ELEMENT_VALUE_TYPE:
        read_token(reader, module);
        return module;
    case ELEMENT_GENERIC:
        module = read_type(reader, module, depth + 1);
        write_text(reader, "[");
        for (uint32_t count = read_number(&reader->bytes); count && !reader->bytes.failed; count--) {
            read_type(reader, reader->context, depth + 1);
            write_text(reader, count > 1 ? "," : "]");
        }
        return module;
    case ELEMENT_ARRAY:
        read_type(reader, module, depth + 1);
        read_shape(reader);
        return module;
    case ELEMENT_VECTOR:
        read_type(reader, module, depth + 1);
        write_text(reader, "[]");
        return module;
    case ELEMENT_POINTER:
    case ELEMENT_BY_REF:
        read_type(reader, module, depth + 1);
        write_text(reader, element == ELEMENT_POINTER ? "*" : "&");
        return module;
    default:
        if (element >= ARRAY_SIZE(primitives) || !primitives[element]) {
            cursor_take(&reader->bytes, SIZE_MAX);
            return NULL;
        }
        write_text(reader, "System.");
        write_text(reader, primitives[element]);
        return depth ? module : reader->scope->corelib(reader->scope->context);
    }
}

uint32_t signature_read_method(struct cursor *bytes, const struct signature_scope *scope,
                               struct signature_out out)
{
    struct reader reader = {cursor_over(bytes->at, min_u64(bytes->left, MAX_SIGNATURE_BYTES)), scope,
                            scope->own, out.owner};
    size_t size = reader.bytes.left;
    uint32_t flags = read_number(&reader.bytes);
    const struct ecma *module = reader.context =
        flags & METHOD_NEW_CONTEXT ? read_module(&reader) : scope->own;
    uint32_t token;

    if (flags & METHOD_HAS_OWNER) {
        const struct ecma *owners = read_type(&reader, module, 0);

        /* A definition is in its owner's module; a reference is where the signature is. */
        module = flags & METHOD_MEMBER_REF ? module : owners;
    }
    token = TOKEN(flags & METHOD_MEMBER_REF ? TABLE_MEMBER_REF : TABLE_METHOD_DEF,
                  read_number(&reader.bytes) & 0xffffff);
    if (out.owner && module && !(flags & METHOD_HAS_OWNER))
        ecma_write_type(module, ecma_owner_of(module, token), out.owner);
    reader.out = out.name;
    if (out.name && module && !(flags & METHOD_BY_SLOT))
        ecma_write_method(module, token, out.name);
    else
        write_text(&reader, "?");
    reader.out = out.arguments;
    for (uint32_t count = flags & METHOD_INSTANTIATED ? read_number(&reader.bytes) : 0;
         count && !reader.bytes.failed; count--) {
        read_type(&reader, reader.context, 1);
        write_text(&reader, "\n");
    }
    reader.out = NULL;
    if (flags & METHOD_CONSTRAINED)
        read_type(&reader, reader.context, 1);
    cursor_take(bytes, size - reader.bytes.left);
    return reader.bytes.failed ? 0 : token;
}
