/* The text form of report.h. */
#include "analysis/findings.h"
#include "base/stream.h"
#include "base/text.h"
#include "base/util.h"
#include "output/columns.h"
#include "output/report.h"
#include "output/sections.h"
#include "output/summary.h"
#include "output/text_table.h"

/* The longest that a cell can be: a 64-bit number with its point, or the widest word. */
#define CELL_BYTES 24

/* The GC's number, then a range of the other columns. */
struct gc_table {
    FILE *out;
    const struct process *process;
    enum column_id first;
    enum column_id end;
};

static enum column_id next_column(const struct gc_table *table, enum column_id id)
{
    return id == COLUMN_NUMBER ? table->first : id + 1;
}

/* Not printf, which would take most of the time of a report on many GCs. */
static char *add_cell(char *line, const struct column *column, const char *text, size_t length)
{
    size_t padding = saturating_sub((uint64_t)column->width, length);

    memset(line, ' ', 1 + padding + length);
    memcpy(line + 1 + (column->word ? 0 : padding), text, length);
    return line + 1 + padding + length;
}

static void write_line(FILE *out, char *line, char *end)
{
    while (end > line && end[-1] == ' ')
        end--;
    *end++ = '\n';
    fwrite(line, 1, (size_t)(end - line), out);
}

static void write_heading(const struct gc_table *table, bool units)
{
    char line[COLUMN_COUNT * (CELL_BYTES + 1)];
    char *end = line;

    for (enum column_id id = COLUMN_NUMBER; id < table->end; id = next_column(table, id)) {
        const char *text = units ? columns[id].unit : columns[id].title;

        end = add_cell(end, &columns[id], text, strlen(text));
    }
    write_line(table->out, line, end);
}

static int write_row(void *context, const struct collection *collection)
{
    const struct gc_table *table = context;
    uint64_t values[COLUMN_COUNT];
    char line[COLUMN_COUNT * (CELL_BYTES + 1)];
    char *end = line;

    columns_fill(table->process, collection, values);
    for (enum column_id id = COLUMN_NUMBER; id < table->end; id = next_column(table, id)) {
        const struct column *column = &columns[id];
        char digits[CELL_BYTES] = "";
        const char *text = "-";

        if (column->word)
            text = column->word((uint32_t)values[id]);
        else if (values[id] != NO_VALUE)
            text = column_format(column, values[id], &digits[CELL_BYTES - 1]);
        end = add_cell(end, column, text, strlen(text));
    }
    write_line(table->out, line, end);
    return stream_result(table->out);
}

static int write_gcs(struct gc_table table, const char *title, struct gc_log *collections)
{
    fprintf(table.out, "\n%s\n", title);
    write_heading(&table, false);
    write_heading(&table, true);
    return gc_log_each(collections, write_row, &table);
}

static void write_findings(FILE *out, const struct process *process)
{
    struct finding findings[MAX_FINDINGS];
    size_t count = findings_of(process, findings);

    fputs(count ? "\nFindings\n" : "\nFindings\n  Nothing stands out.\n", out);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "  %zu. %s\n     ", i + 1, findings[i].title);
        text_show(out, findings[i].evidence);
        fprintf(out, "\n     %s\n", findings[i].advice);
    }
}

int report_write_text(FILE *out, struct reported_process *reported)
{
    const struct process *process = reported->process;
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);
    int result;

    summary_write_header(out, process);
    write_findings(out, process);
    summary_write_totals(out, process);
    summary_write_losses(out, process);
    sections_write(process, &reported->allocations, &sink);
    if (!reported->collections.file)
        return stream_result(out);
    result = write_gcs((struct gc_table){out, process, COLUMN_START, COLUMN_GENERATIONS},
                       "Each GC, in the order of their ends", &reported->collections);
    if (!result && process_wants_evidence(process))
        result = write_gcs((struct gc_table){out, process, COLUMN_CAUSE, COLUMN_COUNT},
                           "The cause and breakdown of each GC's pause", &reported->collections);
    if (!result)
        result =
            write_gcs((struct gc_table){out, process, COLUMN_GENERATIONS, COLUMN_CAUSE},
                      "The generations after each GC: size, survival and fragmentation; and what it found",
                      &reported->collections);
    return result;
}
