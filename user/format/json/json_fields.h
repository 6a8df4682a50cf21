/* Fields as members of a JSON object. */
#pragma once

#include "base/json_writer.h"
#include "view/fields.h"

void json_add_fields(struct json_writer *writer, const struct fields *fields, const struct subject *subject);
void json_put_fields(struct json_object *object, const struct fields *fields, const struct subject *subject);
