#include "probe/walk/field_types.h"

#include "probe/runtime/runtime_types.h"

#define MAX_DEPTH 32
/* How far into a Module its table of TypeRefs is looked for. */
#define MAX_MEMBER 16

enum {
    ELEMENT_STRING = 0x0e,
    ELEMENT_POINTER = 0x0f,
    ELEMENT_STRUCT = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_ARGUMENT = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_GENERIC = 0x15,
    ELEMENT_OBJECT = 0x1c,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_REQUIRED_MODIFIER = 0x1f,
    ELEMENT_OPTIONAL_MODIFIER = 0x20,
};

static uint32_t take_number(struct cursor *bytes)
{
    return ecma_take_compressed(bytes, NULL);
}

static uint8_t take_element(struct cursor *bytes)
{
    uint8_t element;

    while ((element = cursor_u8(bytes)) == ELEMENT_REQUIRED_MODIFIER || element == ELEMENT_OPTIONAL_MODIFIER)
        take_number(bytes);
    return element;
}

/* For a type that can be a type argument. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH
static void skip_type(struct cursor *bytes, unsigned depth)
{
    uint8_t element = take_element(bytes);

    if (depth == MAX_DEPTH)
        cursor_take(bytes, SIZE_MAX);
    else if (element == ELEMENT_STRUCT || element == ELEMENT_CLASS || element == ELEMENT_ARGUMENT)
        take_number(bytes);
    else if (element == ELEMENT_POINTER || element == ELEMENT_VECTOR || element == ELEMENT_ARRAY ||
             element == ELEMENT_GENERIC)
        skip_type(bytes, depth + 1);
    for (uint32_t left = element == ELEMENT_GENERIC ? take_number(bytes) : 0; left && bytes->left; left--)
        skip_type(bytes, depth + 1);
    if (element != ELEMENT_ARRAY)
        return;
    take_number(bytes); /* its rank; then come sizes and lower bounds */
    for (int list = 0; list < 2; list++)
        for (uint32_t left = take_number(bytes); left && bytes->left; left--)
            take_number(bytes);
}

static struct field_type argument_of(struct type_names *names, const struct field_type *owner, uint32_t index)
{
    struct field_type argument = *owner;
    struct class_info class;

    if (owner->id)
        return (struct field_type){.id = get_class_info(names->info, owner->id, &class) &&
                                                 index < class.argument_count
                                             ? class.arguments[index]
                                             : 0};
    if (take_element(&argument.signature) != ELEMENT_GENERIC)
        return (struct field_type){0};
    skip_type(&argument.signature, 0);
    if (index >= take_number(&argument.signature))
        return (struct field_type){0};
    while (index--)
        skip_type(&argument.signature, 0);
    return argument;
}

bool field_types_define(struct type_names *names, uintptr_t module, uint32_t token,
                        struct definition *definition)
{
    const struct loaded_module *loaded = type_names_module(names, module);

    *definition = (struct definition){module, loaded ? &loaded->ecma : NULL, token};
    return loaded && loaded->has_tables;
}

static bool define_by_id(struct type_names *names, uintptr_t type, struct definition *definition)
{
    struct class_info class;

    return get_class_info(names->info, type, &class) &&
           field_types_define(names, class.module, class.token, definition);
}

/* A Module starts with its table of the TypeRefs that have been loaded, as that of each struct field has
 * been. */
static bool follow_reference(struct type_names *names, struct definition *definition)
{
    struct definition reference = *definition;
    struct cursor wanted = ecma_type_name(reference.ecma, reference.token);

    for (int member = 1; wanted.left && member < MAX_MEMBER; member++) {
        uint64_t table = lasting_word(names->memory, reference.module, member);
        uint64_t type = passing_word(names->memory, table, reference.token & 0xffffff) & ~3ULL;
        struct cursor name = class_of(names->memory, type) && define_by_id(names, type, definition)
                                 ? ecma_type_name(definition->ecma, definition->token)
                                 : (struct cursor){0};

        if (name.left == wanted.left && !memcmp(name.at, wanted.at, name.left))
            return true;
    }
    return false;
}

enum field_kind field_types_resolve(struct type_names *names, struct field_type *type,
                                    struct definition *definition)
{
    struct cursor bytes = type->signature;
    uint8_t element = take_element(&bytes);
    uint32_t coded;

    /* Each turn goes out by one owner. */
    for (; element == ELEMENT_ARGUMENT && type->owner; element = take_element(&bytes)) {
        *type = argument_of(names, type->owner, take_number(&bytes));
        bytes = type->signature;
    }
    if (type->id & TYPE_DESCRIPTOR)
        return FIELD_PLAIN;
    if (type->id && !type_is_struct(type->id))
        return FIELD_REFERENCE;
    if (type->id)
        return define_by_id(names, type->id, definition) ? FIELD_STRUCT : FIELD_PLAIN;
    element = element == ELEMENT_GENERIC ? take_element(&bytes) : element;
    if (element == ELEMENT_STRING || element == ELEMENT_CLASS || element == ELEMENT_OBJECT ||
        element == ELEMENT_VECTOR || element == ELEMENT_ARRAY)
        return FIELD_REFERENCE;
    coded = take_number(&bytes);
    return element == ELEMENT_STRUCT &&
                   field_types_define(names, type->module,
                                      TOKEN(coded & 1 ? TABLE_TYPE_REF : TABLE_TYPE_DEF, coded >> 2),
                                      definition) &&
                   (!(coded & 1) || follow_reference(names, definition))
               ? FIELD_STRUCT
               : FIELD_PLAIN;
}
