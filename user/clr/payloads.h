/* Typed readers for the payloads in the event table. For a layout L there is `struct clr_L`, with a member
 * per field, and `clr_read_L()`. Fields that an older version lacks read as zero. Nothing here allocates. */
#pragma once

#include "base/cursor.h"
#include "gctrace/providers.h"

/* Tells events apart across providers, whose ids collide. */
#define EVENT_KEY(provider, id) ((uint32_t)(provider) << 16 | (uint16_t)(id))

enum event_key {
#define LAYOUT(name, fields)
#define EVENT(provider, id, name, layout) EVENT_##name = EVENT_KEY(PROVIDER_##provider, id),
#include "gctrace/events.def"
};

/* Bytes to read, and the width of the pointers among them. */
struct payload {
    struct cursor bytes;
    unsigned pointer_size;
};

/* Member by member, since a wider load of what has just been stored stalls the CPU. */
static inline struct payload payload_copy(const struct payload *payload)
{
    return (struct payload){cursor_over(payload->bytes.at, payload->bytes.left), payload->pointer_size};
}

/* The fields of a payload that is left as it is, as a `struct clr_LAYOUT`. */
#define FIELDS_IN(layout, given) clr_read_##layout((struct payload[]){payload_copy(given)})

#define EVENT(provider, id, name, layout)
#define LAYOUT(name, fields) \
    struct clr_##name {      \
        fields               \
    };
#define FIELD(type, name, value) type name;
#define U8(name) FIELD(uint8_t, name, cursor_u8(&in->bytes))
#define U16(name) FIELD(uint16_t, name, cursor_u16(&in->bytes))
#define U32(name) FIELD(uint32_t, name, cursor_u32(&in->bytes))
#define U64(name) FIELD(uint64_t, name, cursor_u64(&in->bytes))
#define I32(name) FIELD(int32_t, name, (int32_t)cursor_u32(&in->bytes))
#define F32(name) FIELD(float, name, cursor_f32(&in->bytes))
#define F64(name) FIELD(double, name, cursor_f64(&in->bytes))
#define PTR(name) FIELD(uint64_t, name, cursor_pointer(&in->bytes, in->pointer_size))
#define STR(name) FIELD(struct utf16, name, cursor_utf16(&in->bytes))
#define ASTR(name) FIELD(struct cursor, name, cursor_string(&in->bytes))
#define SLICE(name, size) FIELD(struct payload, name, payload_slice(in, size))
#define X32(name) U32(name)
#define X64(name) U64(name)
#define BOOL(name) U32(name)
#define ENUM(name, names) U32(name)
#define SIZE(name) PTR(name)
#define GUID(name) SLICE(name, 16)
#define BYTES(name, count) SLICE(name, out.count)
#define ARRAY(name, kind, count) SLICE(name, (size_t)out.count *WIDTH_##kind)
#define LIST(name, layout, count) SLICE(name, in->bytes.left)
#define WIDTH_U32 4
#define WIDTH_I32 4
#define WIDTH_X64 8
#include "gctrace/events.def"

static inline struct payload payload_slice(struct payload *payload, size_t size)
{
    return (struct payload){cursor_slice(&payload->bytes, size), payload->pointer_size};
}

#undef FIELD
#define FIELD(type, name, value) out.name = (value);
#define EVENT(provider, id, name, layout)
#define LAYOUT(name, fields)                                            \
    static inline struct clr_##name clr_read_##name(struct payload *in) \
    {                                                                   \
        struct clr_##name out;                                          \
        fields return out;                                              \
    }
#include "gctrace/events.def"

#undef FIELD
#undef U8
#undef U16
#undef U32
#undef U64
#undef I32
#undef F32
#undef F64
#undef PTR
#undef STR
#undef ASTR
#undef SLICE
#undef X32
#undef X64
#undef BOOL
#undef ENUM
#undef SIZE
#undef GUID
#undef BYTES
#undef ARRAY
#undef LIST
