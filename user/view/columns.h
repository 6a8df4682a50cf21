/* The columns of the report's tables of GCs, for the text and the page alike. */
#pragma once

#include "view/fields.h"

#define MAX_COLUMNS 128
#define NO_VALUE UINT64_MAX

struct column {
    const struct field *field;
    uint32_t index; /* in the field's dimension */
    const char *title;
    const struct scale *scale;
};

/* Table by table. The first is the GC's number. */
struct columns {
    struct column items[MAX_COLUMNS];
    size_t count;
};

void columns_of(const struct process_result *process, struct columns *columns);

/* In units of the column's last decimal; or the number of its word; or NO_VALUE. */
uint64_t column_value(const struct column *column, const struct process_result *process,
                      const struct collection *collection);

/* Writes a value as a decimal number, backwards from `end`, and returns where it starts. */
char *column_format(int decimals, uint64_t value, char *end);
