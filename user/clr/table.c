/* The event table as data: implements the look-ups of event.h and layout.h. */
#include <strings.h>

#include "base/util.h"
#include "clr/event.h"
#include "clr/layout.h"

#define PLAIN(field, field_kind) {.name = #field, .kind = FIELD_##field_kind},
#define U8(field) PLAIN(field, U8)
#define U16(field) PLAIN(field, U16)
#define U32(field) PLAIN(field, U32)
#define U64(field) PLAIN(field, U64)
#define I32(field) PLAIN(field, I32)
#define X32(field) PLAIN(field, X32)
#define X64(field) PLAIN(field, X64)
#define F32(field) PLAIN(field, F32)
#define F64(field) PLAIN(field, F64)
#define BOOL(field) PLAIN(field, BOOL)
#define PTR(field) PLAIN(field, PTR)
#define SIZE(field) PLAIN(field, SIZE)
#define GUID(field) PLAIN(field, GUID)
#define STR(field) PLAIN(field, STR)
#define ASTR(field) PLAIN(field, ASTR)
#define ENUM(field, set) {.name = #field, .kind = FIELD_U32, .names = &set##_names},
#define BYTES(field, length) {.name = #field, .kind = FIELD_BYTES, .count = #length},
#define ITEMS(array, length, ...) \
    {.name = #array,              \
     .kind = FIELD_ARRAY,         \
     .count = #length,            \
     .item = &(const struct payload_field){__VA_ARGS__}},
#define ARRAY(field, of, length) ITEMS(field, length, .kind = FIELD_##of)
#define LIST(field, of, length) ITEMS(field, length, .kind = FIELD_STRUCT, .layout = &of##_layout)

#define EVENT(provider, id, name, layout)
#define LAYOUT(name, fields)                                      \
    static const struct payload_field name##_fields[] = {fields}; \
    static const struct layout name##_layout = {name##_fields, ARRAY_SIZE(name##_fields)};
#include "gctrace/events.def"

#define MAX_KNOWN_ID 303

static const struct known_event {
    const char *name;
    const struct layout *layout;
} known_events[PROVIDER_FOREIGN + 1][MAX_KNOWN_ID + 1] = {
#define LAYOUT(name, fields)
#define EVENT(provider, id, name, layout) [PROVIDER_##provider][id] = {#name, &layout##_layout},
#include "gctrace/events.def"
};

const char *provider_name(enum provider provider)
{
    static const char *const names[PROVIDER_FOREIGN + 1] = PROVIDER_NAMES();

    return names[provider];
}

enum provider provider_named(const char *name)
{
    enum provider provider = PROVIDER_RUNTIME;

    while (provider < PROVIDER_FOREIGN && strcasecmp(name, provider_name(provider)) != 0)
        provider++;
    return provider;
}

struct event_type event_type_of(enum provider provider, uint32_t id, uint32_t version, uint32_t level,
                                uint64_t keywords)
{
    struct known_event known = id <= MAX_KNOWN_ID ? known_events[provider][id] : (struct known_event){0};

    return (struct event_type){
        .key = EVENT_KEY(provider, min_u64(id, UINT16_MAX)),
        .id = id,
        .version = version,
        .level = level,
        .keywords = keywords,
        .provider_name = provider_name(provider),
        .name = known.name,
        .layout = known.layout,
    };
}

const struct layout *dynamic_layout(struct utf16 name)
{
    static const struct known_event dynamic_events[] = {
        {"CommittedUsage", &CommittedUsage_layout},
        {"HeapCountTuning", &HeapCountTuning_layout},
        {"HeapCountSample", &HeapCountSample_layout},
        {"SizeAdaptationSample", &SizeAdaptationSample_layout},
        {"SizeAdaptationTuning", &SizeAdaptationTuning_layout},
        {"SizeAdaptationFullGCTuning", &SizeAdaptationFullGCTuning_layout},
        {"OOMDetails", &OOMDetails_layout},
    };

    for (size_t i = 0; i < ARRAY_SIZE(dynamic_events); i++)
        if (utf16_is(name, dynamic_events[i].name))
            return dynamic_events[i].layout;
    return NULL;
}
