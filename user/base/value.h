/* A figure that may be unknown, and the units that figures have. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum unit {
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_BYTES_PER_SECOND,
    UNIT_PERCENT,
    UNIT_REAL_PERCENT, /* in `real` */
    UNIT_TIME,         /* nanoseconds since the Unix epoch, by the wall clock */
    UNIT_FLAG,
    UNIT_WORD, /* the number of one in a list */
    UNIT_TEXT, /* in `text` */
};

struct value {
    bool known;
    union {
        uint64_t number;
        double real;
        const char *text;
    };
};

static inline struct value number_if(bool known, uint64_t number)
{
    return (struct value){known, {.number = number}};
}

static inline struct value number_of(uint64_t number)
{
    return number_if(true, number);
}

static inline struct value real_if(bool known, double real)
{
    return (struct value){known, {.real = real}};
}

/* Unknown for NULL. */
static inline struct value text_of(const char *text)
{
    return (struct value){text, {.text = text}};
}
