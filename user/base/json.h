/* Building and writing JSON Lines with json-c. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* An object whose first member is "type". */
struct json_object *json_line(const char *type);

/* And whose second is "pid". */
struct json_object *json_process_line(const char *type, uint32_t pid);

/* Keys must be literals or otherwise outlive the object. A NULL value or text is JSON's null. */
void json_put(struct json_object *object, const char *key, struct json_object *value);
void json_put_count(struct json_object *object, const char *key, uint64_t value);
/* Or null. */
void json_put_known(struct json_object *object, const char *key, bool known, uint64_t value);
void json_put_text(struct json_object *object, const char *key, const char *text);
void json_put_flag(struct json_object *object, const char *key, bool value);
void json_append(struct json_object *array, struct json_object *value);
/* An array of the lines of a text, each of which is ended by a line feed. */
struct json_object *json_lines_of(const char *text);
/* With three decimals. */
struct json_object *json_real(double value);
void json_put_real(struct json_object *object, const char *key, double value);

/* The object as one line of text, which lives as long as the object does. */
const char *json_text(struct json_object *object);

/* Writes the object as a line, and frees it. Returns 0 or -errno. */
int json_write(FILE *out, struct json_object *object);
