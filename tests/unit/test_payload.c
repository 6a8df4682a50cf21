#include "unit.h"

#include "base/scope.h"
#include "view/payload.h"

static struct json_object *decode(enum event_key key, const void *bytes, size_t size, unsigned pointer_size,
                                  enum field_style style)
{
    struct event_type type = event_type_of(key >> 16, (uint16_t)key, 0, 0, 0);

    return payload_decode(&(struct event){.type = &type, .payload = {cursor_over(bytes, size), pointer_size}},
                          style);
}

static void assert_decodes(struct json_object *fields, const char *expected)
{
    assert_string_equal(json_text(fields), expected);
    json_object_put(fields);
}

TEST(an_older_version_ends_early_and_a_newer_one_has_bytes_left)
{
    const uint8_t bytes[] = {7, 0, 0, 0, 2, 0, 0, 0, 9, 0, 0xab, 0xcd};

    assert_decodes(decode(EVENT_GCEnd, bytes, 8, 8, FIELDS_AS_NUMBERS), "{\"Count\":7,\"Depth\":2}");
    assert_decodes(decode(EVENT_GCEnd, bytes, 12, 8, FIELDS_AS_NUMBERS),
                   "{\"Count\":7,\"Depth\":2,\"ClrInstanceID\":9,\"RemainingBytes\":\"abcd\"}");
    assert_decodes(decode(EVENT_GCEnd, bytes, 6, 8, FIELDS_AS_NUMBERS),
                   "{\"Count\":7,\"RemainingBytes\":\"0200\"}");
}

TEST(pointers_are_as_wide_as_the_targets_and_people_get_words)
{
    const uint32_t words[] = {0x10, 0x20, 3};

    assert_decodes(decode(EVENT_SetGCHandle, words, sizeof(words), 4, FIELDS_AS_WORDS),
                   "{\"HandleID\":\"0x10\",\"ObjectID\":\"0x20\",\"Kind\":\"Pinned\"}");
}

TEST(any_bytes_decode_to_valid_json_in_proportion)
{
    static const enum event_key keys[] = {
#define LAYOUT(name, fields)
#define EVENT(provider, id, name, layout) EVENT_##name,
#include "gctrace/events.def"
    };
    uint64_t seed = 6;

    for (size_t round = 0; round < 100 * ARRAY_SIZE(keys); round++) {
        size_t size = 1 + random_below(&seed, 200);
        SCOPED_MEMORY uint8_t *bytes = malloc(size);
        struct json_tokener *tokener = json_tokener_new();
        struct json_object *fields;
        struct json_object *again;

        for (size_t i = 0; i < size; i++)
            bytes[i] = random_below(&seed, 2) ? 0 : (uint8_t)random_next(&seed);
        fields = decode(keys[round % ARRAY_SIZE(keys)], bytes, size, 4 << round % 2, FIELDS_AS_NUMBERS);
        json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
        again = json_tokener_parse_ex(tokener, json_text(fields), -1);
        assert_non_null(again);
        assert_true(strlen(json_text(fields)) < 100 + 30 * size);
        json_object_put(again);
        json_object_put(fields);
        json_tokener_free(tokener);
    }
}

RUN_TESTS(CASE(an_older_version_ends_early_and_a_newer_one_has_bytes_left),
          CASE(pointers_are_as_wide_as_the_targets_and_people_get_words),
          CASE(any_bytes_decode_to_valid_json_in_proportion))
