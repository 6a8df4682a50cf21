/* The nettrace format's constants, for versions 4 and 5 (a stream of named objects) and 6 (numbered blocks).
 */
#pragma once

#include <stdint.h>

#define NETTRACE_MAGIC "Nettrace"
#define SERIALIZER_NAME "!FastSerialization.1"

enum object_tag {
    TAG_NULL = 1, /* in place of an object, it ends the stream */
    TAG_BEGIN = 5,
    TAG_END = 6,
};

/* As version 6 numbers them. */
enum block_kind {
    BLOCK_END,
    BLOCK_TRACE,
    BLOCK_EVENTS,
    BLOCK_METADATA,
    BLOCK_SEQUENCE_POINT,
    BLOCK_STACKS,
    BLOCK_THREADS,
    BLOCK_REMOVE_THREADS,
    BLOCK_LABELS,
    BLOCK_UNKNOWN,
};

/* As versions 4 and 5 name them. */
#define OBJECT_NAMES                                                                                \
    {                                                                                               \
        [BLOCK_TRACE] = "Trace", [BLOCK_EVENTS] = "EventBlock", [BLOCK_METADATA] = "MetadataBlock", \
        [BLOCK_SEQUENCE_POINT] = "SPBlock", [BLOCK_STACKS] = "StackBlock",                          \
    }
#define TRACE_OBJECT_BYTES 48

#define EVENT_BLOCK_HEADER_BYTES 20
#define EVENT_BLOCK_COMPRESSED 0x1

/* Which fields a compressed row has; the others are as in the row before. */
enum row_flag {
    ROW_METADATA = 1,
    ROW_SEQUENCE = 2,
    ROW_THREAD = 4,
    ROW_STACK = 8,
    ROW_ACTIVITY = 16, /* in version 6, the label list */
    ROW_RELATED_ACTIVITY = 32,
    ROW_SORTED = 64,
    ROW_SIZE = 128,
};

enum type_code {
    TYPE_OBJECT = 1,
    TYPE_UINT32 = 10,
    TYPE_UINT64 = 12,
    TYPE_STRING = 18,
    TYPE_ARRAY = 19,
    TYPE_FIXED_ARRAY = 22,
    TYPE_RELATIVE_ARRAY = 24,
    TYPE_ABSOLUTE_ARRAY = 25,
};
