/* Writes the members of a JSON object straight into text. A line for each of thousands of GCs a second has a
 * hundred numbers, and a tree of json-c's takes ten times as long for them. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

/* A zeroed one is at the start of the outermost object. Keys must need no escaping. */
struct json_writer {
    struct buffer text;
};

void json_open(struct json_writer *writer, const char *key);
void json_close(struct json_writer *writer);

void json_add_count(struct json_writer *writer, const char *key, uint64_t value);
/* For a value that is JSON already, such as `null`. */
void json_add_raw(struct json_writer *writer, const char *key, const char *json);
/* A NULL text or value is null. The value is freed. */
void json_add_text(struct json_writer *writer, const char *key, const char *text);
void json_add(struct json_writer *writer, const char *key, struct json_object *value);

/* Both end the object and free the writer. The first writes it as a line, and returns 0 or -errno. */
int json_writer_write(struct json_writer *writer, FILE *out);
void json_writer_merge(struct json_writer *writer, struct json_object *into);
