#include "format/json/json_fields.h"

#include "base/units.h"

static void add_value(struct json_writer *writer, const char *key, const struct field *field,
                      struct value value)
{
    if (!value.known)
        json_add_raw(writer, key, "null");
    else if (field->unit == UNIT_TIME)
        json_add_text(writer, key, show_timestamp(value.number).text);
    else if (field->unit == UNIT_WORD)
        json_add_text(writer, key, field->words->of((uint32_t)value.number));
    else if (field->unit == UNIT_TEXT)
        json_add_text(writer, key, value.text);
    else if (field->unit == UNIT_FLAG)
        json_add_raw(writer, key, value.number ? "true" : "false");
    else if (field->unit == UNIT_REAL_PERCENT)
        json_add(writer, key, json_real(value.real));
    else
        json_add_count(writer, key, value.number);
}

static void add_members(struct json_writer *writer, const struct field *field, const struct subject *subject)
{
    json_open(writer, field->name);
    for (uint32_t index = 0; index < field_members(field); index++)
        if (field_has(field, subject, index))
            add_value(writer, field->by->members.of(index), field, field->get(subject, index));
    json_close(writer);
}

static void add_group(struct json_writer *writer, const struct fields *fields, const struct subject *subject)
{
    const struct field *first = fields->items;

    json_open(writer, first->by->group);
    for (uint32_t index = 0; index < field_members(first); index++) {
        if (!field_has(first, subject, index))
            continue;
        json_open(writer, first->by->members.of(index));
        for_each_field (field, fields)
            if (!field->not_in_json)
                add_value(writer, field->name, field, field->get(subject, index));
        json_close(writer);
    }
    json_close(writer);
}

void json_add_fields(struct json_writer *writer, const struct fields *fields, const struct subject *subject)
{
    const struct field *end = fields->items + fields->count;

    for (const struct field *field = fields->items, *next; field < end; field = next) {
        next = field + 1;
        if (field->not_in_json)
            continue;
        if (!field->by) {
            add_value(writer, field->name, field, field->get(subject, 0));
        } else if (!field->by->group) {
            add_members(writer, field, subject);
        } else {
            while (next < end && next->by == field->by)
                next++;
            add_group(writer, &(struct fields){field, (size_t)(next - field)}, subject);
        }
    }
}

void json_put_fields(struct json_object *object, const struct fields *fields, const struct subject *subject)
{
    struct json_writer writer = {0};

    json_add_fields(&writer, fields, subject);
    json_writer_merge(&writer, object);
}
