/* Payload layouts as data, for code that handles any event: from the event table, or from a file's metadata.
 */
#pragma once

#include <stddef.h>

#include "base/cursor.h"
#include "clr/names.h"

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
};

struct field {
    const char *name;
    enum field_kind kind;
    const char *count;           /* it is an array, whose length is the earlier field of this name */
    const struct names *names;   /* it is enumerated */
    const struct layout *layout; /* of a FIELD_STRUCT */
};

struct layout {
    const struct field *fields;
    size_t count;
};

/* The layout of the data in a GCDynamicEvent of this name, or NULL. */
const struct layout *dynamic_layout(struct utf16 name);
