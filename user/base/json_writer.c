#include "base/json_writer.h"

#include <string.h>

#include "base/stream.h"
#include "base/util.h"

#define USUAL_LINE_BYTES 4096
#define MAX_DIGITS 20
/* A comma or brace, a colon, and the quotes of a key and of a value. */
#define PUNCTUATION_BYTES 6

/* Returns where a value of up to that size goes, or NULL without memory. */
static char *begin_member(struct json_writer *writer, const char *key, size_t value_size)
{
    struct buffer *text = &writer->text;
    size_t key_size = strlen(key);
    size_t needed = text->size + key_size + value_size + PUNCTUATION_BYTES;
    char *at;

    text->failed |=
        !array_reserve(text->bytes, text->capacity, text->size ? needed : needed + USUAL_LINE_BYTES);
    if (text->failed)
        return NULL;
    at = (char *)text->bytes + text->size;
    if (!text->size)
        *at++ = '{';
    else if (at[-1] != '{')
        *at++ = ',';
    *at++ = '"';
    return mempcpy(mempcpy(at, key, key_size), "\":", 2);
}

static void end_member(struct json_writer *writer, const char *end)
{
    writer->text.size = (size_t)((const uint8_t *)end - writer->text.bytes);
}

void json_add_raw(struct json_writer *writer, const char *key, const char *json)
{
    size_t size = strlen(json);
    char *at = begin_member(writer, key, size);

    if (at)
        end_member(writer, mempcpy(at, json, size));
}

void json_open(struct json_writer *writer, const char *key)
{
    json_add_raw(writer, key, "{");
}

void json_close(struct json_writer *writer)
{
    buffer_u8(&writer->text, '}');
}

void json_add_count(struct json_writer *writer, const char *key, uint64_t value)
{
    char *at = begin_member(writer, key, MAX_DIGITS);

    if (!at)
        return;
    at += decimal_digits(value);
    end_member(writer, at);
    do
        *--at = (char)('0' + value % 10);
    while (value /= 10);
}

void json_add(struct json_writer *writer, const char *key, struct json_object *value)
{
    const char *json = value ? json_text(value) : "null";

    writer->text.failed |= !json;
    json_add_raw(writer, key, json ?: "");
    json_object_put(value);
}

void json_add_text(struct json_writer *writer, const char *key, const char *text)
{
    size_t plain = 0;
    char *at;

    while (text && (uint8_t)text[plain] >= ' ' && text[plain] != '"' && text[plain] != '\\')
        plain++;
    if (!text || text[plain]) {
        json_add(writer, key, text ? json_object_new_string(text) : NULL);
    } else if ((at = begin_member(writer, key, plain))) {
        *at++ = '"';
        end_member(writer, mempcpy(mempcpy(at, text, plain), "\"", 1));
    }
}

int json_writer_write(struct json_writer *writer, FILE *out)
{
    bool failed;

    buffer_add(&writer->text, "}\n", 2);
    failed = writer->text.failed;
    if (!failed)
        fwrite(writer->text.bytes, 1, writer->text.size, out);
    buffer_free(&writer->text);
    return failed ? -ENOMEM : stream_result(out);
}

void json_writer_merge(struct json_writer *writer, struct json_object *into)
{
    struct json_object *members;

    buffer_add(&writer->text, "}", 2);
    members = into && !writer->text.failed ? json_tokener_parse((const char *)writer->text.bytes) : NULL;
    buffer_free(&writer->text);
    if (!members)
        return;
    json_object_object_foreach (members, key, value)
        if (json_object_object_add(into, key, json_object_get(value)))
            json_object_put(value);
    json_object_put(members);
}
