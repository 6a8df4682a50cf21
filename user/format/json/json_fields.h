/* Fields as members of a JSON object. */
#pragma once

#include "base/json.h"
#include "view/fields.h"

void json_put_fields(struct json_object *object, const struct fields *fields, const struct subject *subject);
