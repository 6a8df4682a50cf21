/* The figures that gctrace shows of a GC and of a process. Each is declared once, as one entry in a .def file
 * of this folder, and JSON, the columns of text and of the page, the metrics and the manual are drawn from
 * that:
 *
 *     FIELD(name, UNIT, "help", value, ...)
 *
 * `value` is an expression that gives a struct value; the top of each file lists the variables that it can
 * use. The rest are any of the last members of struct field. */
#pragma once

#include "analysis/result.h"
#include "base/value.h"

/* What the fields are of. A table needs only some of these. */
struct subject {
    const struct process_result *process;
    const struct collection *collection;
    const struct explanation *explanation;
};

struct words {
    const char *(*of)(uint32_t number);
    uint32_t count;
};

/* A field that has a dimension has a value for each member, such as each generation. */
struct dimension {
    struct words members;
    const char *label; /* in metrics */
    /* In JSON, the object that has an object for each member, with all the neighbouring fields of this
     * dimension. Without one, the field is itself an object with a value for each member. */
    const char *group;
    const char *const *titles;                                  /* for a column that has none of its own */
    bool (*has)(const struct subject *subject, uint32_t index); /* NULL if every member is always there */
};

/* How a column of the report shows a number. */
struct scale {
    const char *unit;
    uint64_t divisor; /* what its last digit stands for */
    int decimals;
};

/* The report's tables, which the page shows side by side. */
enum gc_table {
    TABLE_NONE,
    TABLE_MAIN,
    TABLE_GENERATIONS,
    TABLE_CAUSES,
};

struct field {
    const char *name;
    const char *help;
    struct value (*get)(const struct subject *subject, uint32_t index);
    enum unit unit;

    bool not_in_json;
    const struct words *words; /* for UNIT_WORD */
    const struct dimension *by;
    /* A column of `gctrace report`. Those of a table are in order of `place`. */
    struct {
        enum gc_table table;
        int place;
        const char *title;
        int width;
        const struct scale *scale; /* NULL for the unit's usual one */
    } report;
    /* A column of `gctrace run`. These are in the order of the entries. */
    struct {
        const char *title;
        int width;
    } line;
    /* A counter if its name ends in _total, and else a gauge. An unknown value has no series. */
    const char *metric;
};

struct fields {
    const struct field *items;
    size_t count;
};

extern const struct fields gc_fields;          /* of the process and the collection */
extern const struct fields cause_fields;       /* of the explanation */
extern const struct fields process_fields;     /* of the process, like the next */
extern const struct fields cause_total_fields; /* for a process whose trace has evidence */
extern const struct fields memory_fields;      /* for one whose memory has been sampled: of the last sample */

#define for_each_field(field, fields) \
    for (const struct field *field = (fields)->items; field < (fields)->items + (fields)->count; field++)

static inline uint32_t field_members(const struct field *field)
{
    return field->by ? field->by->members.count : 1;
}

static inline bool field_has(const struct field *field, const struct subject *subject, uint32_t index)
{
    return !field->by || !field->by->has || field->by->has(subject, index);
}
