#include "format/text/text_report.h"

#include "base/stream.h"
#include "base/util.h"
#include "format/text/text_findings.h"
#include "format/text/text_table.h"
#include "view/columns.h"
#include "view/memory_sections.h"
#include "view/sections.h"
#include "view/summary.h"

/* More than a 64-bit number with its point, or any word. A wider cell is cut. */
#define CELL_BYTES 32

struct table {
    FILE *out;
    const struct process_result *process;
    struct columns columns;
};

/* Not printf, which would take most of the time of a report on many GCs. */
static char *add_cell(char *line, const struct column *column, const char *text)
{
    size_t length = strnlen(text, CELL_BYTES);
    size_t padding = saturating_sub(min_u64((uint64_t)column->field->report.width, CELL_BYTES), length);

    memset(line, ' ', 1 + padding + length);
    memcpy(line + 1 + (column->field->words ? 0 : padding), text, length);
    return line + 1 + padding + length;
}

/* Digits that have just been stored one by one are slow to measure or copy, so they are made in their place.
 */
static char *add_number(char *line, const struct column *column, uint64_t value)
{
    int decimals = column->scale->decimals;
    size_t length = max_u64(decimal_digits(value), (uint64_t)decimals + 1) + (decimals != 0);

    length = 1 + max_u64(length, min_u64((uint64_t)column->field->report.width, CELL_BYTES));
    memset(line, ' ', CELL_BYTES + 1);
    column_format(decimals, value, line + length);
    return line + length;
}

static void write_line(FILE *out, char *line, char *end)
{
    while (end > line && end[-1] == ' ')
        end--;
    *end++ = '\n';
    fwrite_unlocked(line, 1, (size_t)(end - line), out);
}

static void write_heading(const struct table *table, bool units)
{
    char line[MAX_COLUMNS * (CELL_BYTES + 1) + 1];
    char *end = line;

    for (const struct column *column = table->columns.items;
         column < table->columns.items + table->columns.count; column++)
        end = add_cell(end, column, units ? column->scale->unit : column->title);
    write_line(table->out, line, end);
}

static int write_row(void *context, const struct collection *collection)
{
    const struct table *table = context;
    char line[MAX_COLUMNS * (CELL_BYTES + 1) + 1];
    char *end = line;

    for (const struct column *column = table->columns.items;
         column < table->columns.items + table->columns.count; column++) {
        uint64_t value = column_value(column, table->process, collection);

        if (value == NO_VALUE)
            end = add_cell(end, column, "-");
        else if (column->field->unit == UNIT_TIME)
            end = add_cell(end, column, show_time_of_day(value).text);
        else if (column->field->words)
            end = add_cell(end, column, column->field->words->of((uint32_t)value));
        else
            end = add_number(end, column, value);
    }
    write_line(table->out, line, end);
    return stream_result(table->out);
}

/* Each table starts with the GC's number. One that has nothing else is left out. */
static int write_gcs(FILE *out, const struct process_result *process, enum gc_table which, const char *title)
{
    struct table table = {.out = out, .process = process};
    struct columns *columns = &table.columns;
    size_t kept = 1;

    columns_of(process, columns);
    for (size_t i = 1; i < columns->count; i++)
        if (columns->items[i].field->report.table == which)
            columns->items[kept++] = columns->items[i];
    columns->count = kept;
    if (kept == 1)
        return 0;
    fprintf(out, "\n%s\n", title);
    if (process->gcs.least_pause_ns)
        fprintf(out, "  Those that paused for less than %s are left out.\n",
                TIME_TEXT(process->gcs.least_pause_ns));
    write_heading(&table, false);
    write_heading(&table, true);
    return gc_log_each(&process->gcs, write_row, &table);
}

int memory_write_text(FILE *out, const struct process_result *process)
{
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);

    summary_write_header(out, process);
    summary_write_period(out, process);
    memory_sections_write(process, &sink);
    findings_write_text(out, process, true);
    return stream_result(out);
}

int report_write_text(FILE *out, const struct process_result *process)
{
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);
    int result = 0;

    summary_write_header(out, process);
    summary_write_period(out, process);
    findings_write_titles(out, process);
    summary_write_totals(out, process);
    summary_write_losses(out, process);
    sections_write(process, &sink);
    if (process->gcs.file)
        result = write_gcs(out, process, TABLE_MAIN, "Each GC, in the order of their ends")
        ?: write_gcs(out, process, TABLE_CAUSES, "The cause and breakdown of each GC's pause")
        ?: write_gcs(out, process, TABLE_GENERATIONS, "The generations after each GC: size, survival and fragmentation; and what it found");
    findings_write_text(out, process, false);
    return result ?: stream_result(out);
}
