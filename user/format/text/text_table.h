/* Lays a section out as text, in columns as wide as their cells. A section without rows is left out. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "view/section_sink.h"

struct text_table {
    FILE *out;
    const char *title; /* may be NULL */
    size_t column_count;
    struct arena cells; /* row by row, the headings first */
};

struct section_sink text_table_sink(struct text_table *table);
