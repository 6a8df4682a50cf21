/* Decodes the payload of any event by its layout. */
#pragma once

#include "base/json.h"
#include "clr/event.h"

enum field_style {
    FIELDS_AS_NUMBERS, /* for programs */
    FIELDS_AS_WORDS,   /* for people: addresses and flags in hexadecimal, enumerations by name */
};

/* An object with a member for each field that the payload holds. Bytes that the layout does not explain, as
 * of an unknown event or a newer version, are in a last member, "RemainingBytes", in hexadecimal. */
struct json_object *payload_decode(const struct event *event, enum field_style style);
