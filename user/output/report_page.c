/* The page form of report.h. Each process is one JSON object, which web/report.js describes and draws. */
#include "analysis/findings.h"
#include "base/stream.h"
#include "output/columns.h"
#include "output/html.h"
#include "output/report.h"
#include "output/sections.h"

EMBED(report_script, "report.js");

void page_begin(FILE *out)
{
    html_begin(out, "GC report");
}

void page_end(FILE *out)
{
    html_end(out, report_script);
}

struct section_builder {
    struct json_object *sections;
    struct json_object *section;
    size_t column_count;
};

static struct json_object *json_cells(const char *const *cells, size_t count)
{
    struct json_object *array = json_object_new_array();

    for (size_t i = 0; i < count; i++)
        json_append(array, json_object_new_string(cells[i]));
    return array;
}

static void begin_section(void *context, const char *title, size_t column_count, const char *const *headings)
{
    struct section_builder *builder = context;

    builder->section = json_object_new_object();
    builder->column_count = column_count;
    json_put_text(builder->section, "title", title);
    json_put(builder->section, "headings", json_cells(headings, column_count));
    json_put(builder->section, "rows", json_object_new_array());
}

static void add_section_row(void *context, const char *const *cells)
{
    struct section_builder *builder = context;

    json_append(json_object_object_get(builder->section, "rows"), json_cells(cells, builder->column_count));
}

static void end_section(void *context, const char *note)
{
    struct section_builder *builder = context;

    json_put_text(builder->section, "note", note);
    json_append(builder->sections, builder->section);
}

static struct json_object *json_columns(const struct process *process)
{
    struct json_object *array = json_object_new_array();

    for (const struct column *column = columns; column < columns + columns_end(process); column++) {
        struct json_object *item = json_object_new_object();
        struct json_object *words = column->word ? json_object_new_array() : NULL;

        for (uint32_t value = 0; words && value < column->word_count; value++)
            json_append(words, json_object_new_string(column->word(value)));
        json_put_text(item, "title", column->title);
        json_put_text(item, "unit", column->unit);
        json_put_count(item, "decimals", (uint64_t)column->decimals);
        json_put(item, "words", words);
        json_append(array, item);
    }
    return array;
}

static struct json_object *json_head(const struct reported_process *reported)
{
    const struct process *process = reported->process;
    struct json_object *head = json_object_new_object();
    struct json_object *found = json_object_new_array();
    struct section_builder builder = {.sections = json_object_new_array()};
    struct finding findings[MAX_FINDINGS];

    for (size_t i = 0, count = findings_of(process, findings); i < count; i++)
        json_append(
            found,
            json_cells((const char *[]){findings[i].title, findings[i].evidence, findings[i].advice}, 3));
    sections_write(process, &reported->allocations,
                   &(struct section_sink){begin_section, add_section_row, end_section, &builder});
    html_put_summary(head, process);
    json_put(head, "findings", found);
    json_put(head, "sections", builder.sections);
    json_put(head, "columns", json_columns(process));
    return head;
}

struct row_writer {
    FILE *out;
    const struct process *process;
    char separator;
};

/* Only numbers, and so many that they are not built as JSON objects first. */
static int write_row(void *context, const struct collection *collection)
{
    struct row_writer *writer = context;
    uint64_t values[COLUMN_COUNT];

    columns_fill(writer->process, collection, values);
    for (enum column_id id = 0; id < columns_end(writer->process); id++) {
        char digits[24] = "";

        putc(writer->separator, writer->out);
        fputs(values[id] == NO_VALUE
                  ? "-1"
                  : column_format(&columns[COLUMN_NUMBER], values[id], &digits[sizeof(digits) - 1]),
              writer->out);
        writer->separator = ',';
    }
    return stream_result(writer->out);
}

int page_write_process(FILE *out, struct reported_process *reported)
{
    int result;

    html_begin_data(out);
    fputs("{\"head\":", out);
    html_write_json(out, json_head(reported));
    fputs(",\"values\":[", out);
    result =
        gc_log_each(&reported->collections, write_row, &(struct row_writer){out, reported->process, ' '});
    fputs("]}", out);
    html_end_data(out);
    return result ? result : stream_result(out);
}
