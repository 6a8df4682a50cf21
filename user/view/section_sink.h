/* Where titled tables of text go: to be laid out as text, or on a page. */
#pragma once

#include "base/units.h"
#include "base/util.h"

#define MAX_SECTION_COLUMNS 16

/* Cells are text, any of which may come from the target. A cell that starts with a digit or a sign is a
 * number. */
struct section_sink {
    void (*begin)(void *context, const char *title, size_t column_count, const char *const *headings);
    void (*row)(void *context, const char *const *cells);
    void (*end)(void *context, const char *note); /* the note may be NULL */
    void *context;
};

#define BEGIN(sink, title, ...)                                                        \
    (sink)->begin((sink)->context, title, ARRAY_SIZE(((const char *[]){__VA_ARGS__})), \
                  (const char *[]){__VA_ARGS__})
#define ROW(sink, ...) (sink)->row((sink)->context, (const char *[]){__VA_ARGS__})
#define END(sink, note) (sink)->end((sink)->context, note)
