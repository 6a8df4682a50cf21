#include "format/json/json_fields.h"

#include "base/units.h"

static void put_value(struct json_object *object, const char *key, const struct field *field,
                      struct value value)
{
    if (!value.known)
        json_put(object, key, NULL);
    else if (field->unit == UNIT_TIME)
        json_put_text(object, key, show_timestamp(value.number).text);
    else if (field->unit == UNIT_WORD)
        json_put_text(object, key, field->words->of((uint32_t)value.number));
    else if (field->unit == UNIT_TEXT)
        json_put_text(object, key, value.text);
    else if (field->unit == UNIT_FLAG)
        json_put_flag(object, key, value.number);
    else if (field->unit == UNIT_REAL_PERCENT)
        json_put_real(object, key, value.real);
    else
        json_put_count(object, key, value.number);
}

static struct json_object *json_members(const struct field *field, const struct subject *subject)
{
    struct json_object *object = json_object_new_object();

    for (uint32_t index = 0; index < field_members(field); index++)
        if (field_has(field, subject, index))
            put_value(object, field->by->members.of(index), field, field->get(subject, index));
    return object;
}

static struct json_object *json_group(const struct fields *fields, const struct subject *subject)
{
    const struct field *first = fields->items;
    struct json_object *group = json_object_new_object();

    for (uint32_t index = 0; index < field_members(first); index++) {
        struct json_object *member = field_has(first, subject, index) ? json_object_new_object() : NULL;

        if (!member)
            continue;
        for_each_field (field, fields)
            if (!field->not_in_json)
                put_value(member, field->name, field, field->get(subject, index));
        json_put(group, first->by->members.of(index), member);
    }
    return group;
}

void json_put_fields(struct json_object *object, const struct fields *fields, const struct subject *subject)
{
    const struct field *end = fields->items + fields->count;

    for (const struct field *field = fields->items, *next; field < end; field = next) {
        next = field + 1;
        if (field->not_in_json)
            continue;
        if (!field->by) {
            put_value(object, field->name, field, field->get(subject, 0));
        } else if (!field->by->group) {
            json_put(object, field->name, json_members(field, subject));
        } else {
            while (next < end && next->by == field->by)
                next++;
            json_put(object, field->by->group,
                     json_group(&(struct fields){field, (size_t)(next - field)}, subject));
        }
    }
}
