#include "view/columns.h"

#include <stdlib.h>

#include "base/util.h"

static const struct scale *usual_scale(enum unit unit)
{
    static const struct scale plain = {"", 1, 0};
    static const struct scale scales[] = {[UNIT_NS] = {"ms", NS_PER_US, 3},
                                          [UNIT_BYTES] = {"MB", 10000, 2},
                                          [UNIT_BYTES_PER_SECOND] = {"MB/s", 1000000, 0},
                                          [UNIT_PERCENT] = {"%", 1, 0}};

    return unit < ARRAY_SIZE(scales) && scales[unit].unit ? &scales[unit] : &plain;
}

static void add_columns(struct columns *columns, const struct fields *fields)
{
    for_each_field (field, fields)
        for (uint32_t i = 0; field->report.table && i < field_members(field) && columns->count < MAX_COLUMNS;
             i++)
            columns->items[columns->count++] =
                (struct column){field, i, field->report.title ?: field->by->titles[i],
                                field->report.scale ?: usual_scale(field->unit)};
}

/* The fields of a dimension that share a place stand together, member by member. */
static int compare_columns(const void *a, const void *b)
{
    const struct column *first = a;
    const struct column *second = b;

    return descending(second->field->report.table, first->field->report.table) ?: first->field->report.place - second->field->report.place
        ?: descending(second->index, first->index) ?: descending((uintptr_t)second->field, (uintptr_t)first->field);
}

void columns_of(const struct process_result *process, struct columns *columns)
{
    columns->count = 0;
    add_columns(columns, &gc_fields);
    if (process_wants_evidence(process))
        add_columns(columns, &cause_fields);
    qsort(columns->items, columns->count, sizeof(*columns->items), compare_columns);
}

uint64_t column_value(const struct column *column, const struct process_result *process,
                      const struct collection *collection)
{
    struct value value =
        column->field->get(&(struct subject){process, collection, &collection->explanation}, column->index);

    if (!value.known)
        return NO_VALUE;
    return column->scale->divisor == 1 ? value.number : divide_rounding(value.number, column->scale->divisor);
}

char *column_format(int decimals, uint64_t value, char *end)
{
    for (int digits = 0; value || digits <= decimals; digits++, value /= 10) {
        if (digits && digits == decimals)
            *--end = '.';
        *--end = (char)('0' + value % 10);
    }
    return end;
}
