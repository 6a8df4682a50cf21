/* The frame of a .gcdump file, which is PerfView's FastSerialization (src/FastSerialization in
 * microsoft/perfview). An object is a tag, its class, its fields and an end tag. A class is written out at
 * its first use, and later referred to by its offset. Numbers are little-endian. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define SERIALIZATION_MAGIC "\x14\0\0\0!FastSerialization.1"

enum serialization_tag {
    TAG_NULL = 1,
    TAG_REFERENCE,
    TAG_FORWARD_REFERENCE,
    TAG_OBJECT,
    TAG_PRIVATE_OBJECT,
    TAG_END,
    TAG_FORWARD_DEFINITION,
    TAG_BYTE,
    TAG_INT16,
    TAG_INT32,
    TAG_INT64,
    TAG_REGION,
    TAG_STRING,
    TAG_BLOB,
};

struct serialized_class {
    uint32_t version;
    uint32_t least_reader;
    struct cursor name;
};

/* In these, `file` is the whole and `at` the place in it. Damage fails `at`. */

/* False for a null, after which nothing follows. */
bool serialization_begin(struct cursor file, struct cursor *at, struct serialized_class *class);
/* Steps over the fields that later versions have added, and the end tag. */
void serialization_end(struct cursor file, struct cursor *at);
/* Steps over a region that starts with the number of the label at its end. */
void serialization_skip_region(struct cursor file, struct cursor *at);

/* Returns its bytes. A null is as an empty text. */
struct cursor serialization_take_text(struct cursor *at);
/* Valid UTF-8 of those bytes, for the caller to free; or NULL without memory. */
char *serialization_decode(struct cursor text);
void serialization_put_text(struct buffer *out, const char *text);
void serialization_put_class(struct buffer *out, const char *name, uint32_t version, uint32_t least_reader);

/* The graph's own numbers: signed, seven bits to a byte, most significant first. */
int32_t serialization_take_compressed(struct cursor *at);
void serialization_put_compressed(struct buffer *out, int32_t value);
