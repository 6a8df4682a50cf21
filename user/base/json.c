#include "base/json.h"

#include <errno.h>
#include <string.h>

#include "base/stream.h"

struct json_object *json_line(const char *type)
{
    struct json_object *object = json_object_new_object();

    json_put_text(object, "type", type);
    return object;
}

struct json_object *json_process_line(const char *type, uint32_t pid)
{
    struct json_object *line = json_line(type);

    json_put_count(line, "pid", pid);
    return line;
}

void json_put(struct json_object *object, const char *key, struct json_object *value)
{
    if (!object || json_object_object_add_ex(object, key, value, JSON_C_OBJECT_KEY_IS_CONSTANT))
        json_object_put(value);
}

void json_put_count(struct json_object *object, const char *key, uint64_t value)
{
    json_put(object, key, json_object_new_uint64(value));
}

void json_put_known(struct json_object *object, const char *key, bool known, uint64_t value)
{
    json_put(object, key, known ? json_object_new_uint64(value) : NULL);
}

void json_put_text(struct json_object *object, const char *key, const char *text)
{
    json_put(object, key, text ? json_object_new_string(text) : NULL);
}

void json_put_flag(struct json_object *object, const char *key, bool value)
{
    json_put(object, key, json_object_new_boolean(value));
}

void json_append(struct json_object *array, struct json_object *value)
{
    if (!array || json_object_array_add(array, value))
        json_object_put(value);
}

struct json_object *json_lines_of(const char *text)
{
    struct json_object *array = json_object_new_array();

    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        json_append(array, json_object_new_string_len(text, (int)(end - text)));
    return array;
}

struct json_object *json_real(double value)
{
    char text[32];

    snprintf(text, sizeof(text), "%.3f", value);
    return json_object_new_double_s(value, text);
}

void json_put_real(struct json_object *object, const char *key, double value)
{
    json_put(object, key, json_real(value));
}

const char *json_text(struct json_object *object)
{
    return json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

int json_write(FILE *out, struct json_object *object)
{
    const char *text = object ? json_text(object) : NULL;

    if (text)
        fprintf(out, "%s\n", text);
    json_object_put(object);
    return text ? stream_result(out) : -ENOMEM;
}
