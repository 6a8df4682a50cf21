/* Payload layouts as data, for code that handles any event: from the event table, or from a file's metadata.
 */
#pragma once

#include <stddef.h>

#include "base/cursor.h"
#include "clr/enums.h"

enum field_kind {
    FIELD_U8,
    FIELD_U16,
    FIELD_U32,
    FIELD_U64,
    FIELD_I32,
    FIELD_X32,
    FIELD_X64,
    FIELD_F32,
    FIELD_F64,
    FIELD_BOOL,
    FIELD_PTR,
    FIELD_SIZE,
    FIELD_GUID,
    FIELD_STR,
    FIELD_ASTR,
    FIELD_BYTES,
    FIELD_STRUCT,
    FIELD_ARRAY,
    /* Only in layouts that a file describes. */
    FIELD_I8,
    FIELD_I16,
    FIELD_I64,
    FIELD_BOOL8,
    FIELD_CHAR8,
    FIELD_CHAR16,
    FIELD_VARINT,
    FIELD_VARUINT,
};

/* Where the items of an array are, and how many. */
enum array_form {
    ARRAY_COUNTED,  /* as many as an earlier field says */
    ARRAY_PREFIXED, /* after a 16-bit count */
    ARRAY_FIXED,
    ARRAY_RELATIVE, /* elsewhere: a 16-bit offset from after this field, then a 16-bit size */
    ARRAY_ABSOLUTE, /* the same, with the offset from the payload's start */
};

struct payload_field {
    const char *name;
    enum field_kind kind;
    enum array_form form;           /* of a FIELD_ARRAY */
    const struct enum_names *names; /* it is enumerated */
    const struct layout *layout;    /* of a FIELD_STRUCT */
    /* Of a FIELD_ARRAY. FIELD_BYTES has a count too. */
    const struct payload_field *item;
    const char *count;
    uint32_t fixed_count;
};

struct layout {
    const struct payload_field *fields;
    size_t count;
};

/* The layout of the data in a GCDynamicEvent of this name, or NULL. */
const struct layout *dynamic_layout(struct utf16 name);
