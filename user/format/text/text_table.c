#include "format/text/text_table.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define LONGEST_FIGURE 20

static void add_row(void *context, const char *const *cells)
{
    struct text_table *table = context;

    for (size_t column = 0; column < table->column_count; column++)
        arena_keep_text(&table->cells, strdup(cells[column]));
}

static void begin(void *context, const char *title, size_t column_count, const char *const *headings)
{
    struct text_table *table = context;

    table->title = title;
    table->column_count = column_count;
    add_row(table, headings);
}

/* A sentence can start with a figure too. */
static bool is_figure(const char *cell)
{
    return !strcmp(cell, "unknown") || !strcmp(cell, "-") ||
           (isdigit((unsigned char)cell[strspn(cell, "+-")]) && strlen(cell) <= LONGEST_FIGURE);
}

static void write_rows(const struct text_table *table)
{
    char *const *cells = (char *const *)table->cells.pieces;
    size_t count = table->column_count;
    size_t widths[MAX_SECTION_COLUMNS] = {0};
    bool has_words[MAX_SECTION_COLUMNS] = {0};

    for (size_t i = 0; i < table->cells.count; i++) {
        widths[i % count] = max_u64(widths[i % count], strlen(cells[i]));
        has_words[i % count] |= i >= count && !is_figure(cells[i]);
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % count;
        int padding = (int)(widths[column] - strlen(cells[i]));

        fprintf(table->out, "  %*s", has_words[column] ? 0 : padding, "");
        text_show(table->out, cells[i]);
        if (column == count - 1)
            putc('\n', table->out);
        else if (has_words[column])
            fprintf(table->out, "%*s", padding, "");
    }
}

static void end(void *context, const char *note)
{
    struct text_table *table = context;

    if (table->cells.count > table->column_count && !table->cells.failed) {
        if (table->title)
            fprintf(table->out, "\n%s\n", table->title);
        write_rows(table);
        if (note)
            fprintf(table->out, "  %s\n", note);
    }
    arena_free(&table->cells);
}

struct section_sink text_table_sink(struct text_table *table)
{
    return (struct section_sink){begin, add_row, end, table};
}
