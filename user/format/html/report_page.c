#include "format/html/report_page.h"

#include "analysis/memory/growth.h"
#include "base/scope.h"
#include "base/stream.h"
#include "format/html/html.h"
#include "format/html/html_sections.h"
#include "view/checks.h"
#include "view/columns.h"
#include "view/finding_text.h"
#include "view/memory_sections.h"
#include "view/sections.h"

EMBED(collections_script, "collections.js");
EMBED(table_script, "gc_table.js");
EMBED(report_script, "report.js");

/* Of one process. */
struct page {
    FILE *out;
    const struct process_result *process;
    bool only_memory;
    struct columns columns;
    struct finding findings[FINDING_KINDS];
    size_t finding_count;
    uint64_t rows; /* visited so far */
    bool needs_comma;
};

void report_page_begin(FILE *out, enum page_scope scope)
{
    html_begin(out, scope == PAGE_OF_MEMORY ? "Memory" : "GC report");
}

void report_page_end(FILE *out)
{
    html_add_timeline(out);
    html_add_script(out, collections_script);
    html_add_script(out, table_script);
    html_end(out, report_script);
}

static struct json_object *json_column(const struct column *column)
{
    const struct words *words = column->field->words;
    struct json_object *object = json_object_new_object();
    struct json_object *list = words ? json_object_new_array() : NULL;

    for (uint32_t number = 0; list && number < words->count; number++)
        json_append(list, json_object_new_string(words->of(number)));
    json_put_text(object, "title", column->title);
    json_put_text(object, "unit", column->scale->unit);
    json_put_count(object, "decimals", (uint64_t)column->scale->decimals);
    json_put(object, "words", list);
    return object;
}

static void add_detail(void *details, const char *label, const char *text)
{
    json_append(details, html_texts((const char *[]){label, text}, 2));
}

static void add_check(void *details, const char *subject, const char *lack)
{
    char text[256];

    snprintf(text, sizeof(text), "%s%s%s", subject, lack ? ": " : "", lack ?: "");
    add_detail(details, lack ? "Not judged" : "Checked", text);
}

/* Returns its list of details. */
static struct json_object *add_finding(struct json_object *array, const char *title, const char *evidence,
                                       bool is_of_memory)
{
    struct json_object *finding = json_object_new_object();
    struct json_object *details = json_object_new_array();

    json_put_text(finding, "title", title);
    json_put_text(finding, "evidence", evidence);
    json_put_flag(finding, "is_of_memory", is_of_memory);
    json_put(finding, "details", details);
    json_append(array, finding);
    return details;
}

static struct json_object *json_findings(const struct page *page)
{
    struct json_object *array = json_object_new_array();

    for (const struct finding *finding = page->findings; finding < page->findings + page->finding_count;
         finding++) {
        SCOPED_MEMORY char *evidence = finding_text(finding, finding->sentence);

        finding_each_detail(
            finding, page->process, add_detail,
            add_finding(array, finding->kind->title, evidence ?: "", finding->kind->is_of_memory));
    }
    if (!page->finding_count)
        checks_each(page->process, page->only_memory, add_check,
                    add_finding(array, "Nothing stands out", "", false));
    return array;
}

/* The names of what is stacked, and for each sample its time in milliseconds, the limit and those bytes. The
 * images are on top, since they are page cache and do not have to fit under the limit. */
static struct json_object *json_memory(const struct process_result *process)
{
    const struct memory_log *log = &process->memory;
    struct json_object *memory = json_object_new_object();
    struct json_object *names = json_object_new_array();
    struct json_object *rows = json_object_new_array();
    uint32_t stacked[GROWER_COUNT];
    size_t count = 0;

    for (uint32_t grower = 0; grower < GROWER_OF(CHARGE_PAGE_CACHE); grower++)
        if (grower_is_known(log, grower) && grower != PART_IMAGES)
            stacked[count++] = grower;
    stacked[count++] = PART_IMAGES;
    for (size_t i = 0; i < count; i++)
        json_append(names, json_object_new_string(grower_name(stacked[i])));
    for (size_t i = 0; i < log->points.count; i++) {
        const struct memory_point *point = &log->points.items[i];
        struct json_object *row = json_object_new_array();

        json_append(row, json_object_new_int64(html_elapsed_ms(process, point->time_ns)));
        json_append(row, json_object_new_uint64(point->limit_bytes));
        for (size_t place = 0; place < count; place++)
            json_append(row, json_object_new_uint64(point->bytes[stacked[place]]));
        json_append(rows, row);
    }
    json_put(memory, "names", names);
    json_put(memory, "rows", rows);
    return memory;
}

static struct json_object *json_head(const struct page *page)
{
    const struct process_result *process = page->process;
    struct json_object *head = json_object_new_object();
    struct json_object *described = json_object_new_array();
    struct html_sections sections;
    struct section_sink sink = html_sections_sink(&sections);

    for (size_t i = 0; i < page->columns.count; i++)
        json_append(described, json_column(&page->columns.items[i]));
    (page->only_memory ? memory_sections_write : sections_write)(process, &sink);
    html_put_summary(head, process);
    json_put(head, "findings", json_findings(page));
    json_put_flag(head, "only_memory", page->only_memory);
    json_put_count(head, "gcs", process->totals.count);
    json_put_text(head, "least_pause",
                  process->gcs.least_pause_ns ? TIME_TEXT(process->gcs.least_pause_ns) : NULL);
    json_put(head, "memory", json_memory(process));
    json_put(head, "sections", sections.all);
    json_put(head, "columns", described);
    return head;
}

static void write_comma(struct page *page)
{
    putc(page->needs_comma ? ',' : ' ', page->out);
    page->needs_comma = true;
}

static void write_number(struct page *page, uint64_t value)
{
    char digits[24] = "";

    write_comma(page);
    fputs(value == NO_VALUE ? "-1" : column_format(0, value, &digits[sizeof(digits) - 1]), page->out);
}

/* Only numbers, and so many that they are not built as JSON objects first. */
static int write_row(void *context, const struct collection *collection)
{
    struct page *page = context;
    uint64_t findings = 0;

    for (const struct column *column = page->columns.items;
         column < page->columns.items + page->columns.count; column++)
        write_number(page, column->field->unit == UNIT_TIME
                               ? (uint64_t)html_elapsed_ms(
                                     page->process, max_u64(collection->gc.time_ns, page->process->first_ns))
                               : column_value(column, page->process, collection));
    for (size_t i = 0; i < page->finding_count; i++)
        if (page->findings[i].kind->concerns && page->findings[i].kind->concerns(collection))
            findings |= 1ULL << i;
    write_number(page, findings);
    return stream_result(page->out);
}

static int write_words(void *context, const struct collection *collection)
{
    struct page *page = context;

    if (collection->logged_words) {
        write_comma(page);
        fprintf(page->out, "\"%s\":", COUNT_TEXT(page->rows));
        html_write_json(page->out, json_object_new_string(collection->logged_words));
    }
    page->rows++;
    return stream_result(page->out);
}

int report_page_add(FILE *out, const struct process_result *process, enum page_scope scope)
{
    struct page page = {.out = out, .process = process, .only_memory = scope == PAGE_OF_MEMORY};
    int result;

    page.finding_count = findings_of(process, page.only_memory, page.findings);
    columns_of(process, &page.columns);
    html_begin_data(out);
    fputs("{\"head\":", out);
    html_write_json(out, json_head(&page));
    fputs(",\"values\":[", out);
    result = gc_log_each(&process->gcs, write_row, &page);
    fputs("],\"words\":{", out);
    page.needs_comma = false;
    result = result ?: gc_log_each(&process->gcs, write_words, &page);
    fputs("}}", out);
    html_end_data(out);
    return result ?: stream_result(out);
}
