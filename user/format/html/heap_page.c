#include "format/html/heap_page.h"

#include "base/scope.h"
#include "base/util.h"
#include "format/html/html.h"
#include "heap/dominated.h"
#include "view/summary.h"
#include "view/suspect_text.h"

EMBED(heap_script, "heap.js");

/* A row of numbers takes 130 bytes at most, so all rows take less than 5 MB. */
#define MAX_TYPE_ROWS 10000
#define MAX_TREE_STEPS 15000
#define MAX_PATH_ROWS 25000
#define PATHS_OF_A_TYPE 3
#define MAX_NAME_BYTES 600
#define MAX_LINE_BYTES 4000
#define ALL_NAMES_BYTES 3500000
/* What a character can take in JSON. */
#define ESCAPE_BYTES 6

struct page {
    const struct heap_report *report;
    struct json_object *names; /* each once; the first stands for those that did not fit */
    struct map name_numbers;
    size_t name_bytes;
};

/* It is cut between two characters. */
static struct json_object *text_up_to(const char *text, size_t bytes)
{
    size_t size = strnlen(text, bytes);

    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return json_object_new_string_len(text, (int)size);
}

static struct json_object *name_number(struct page *page, const char *name)
{
    size_t size = name ? strnlen(name, MAX_NAME_BYTES) : 0;
    size_t *number = name ? map_get_key(&page->name_numbers, name, size + 1, sizeof(*number)) : NULL;

    if (number && !*number && page->name_bytes < ALL_NAMES_BYTES) {
        *number = json_object_array_length(page->names);
        json_append(page->names, text_up_to(name, MAX_NAME_BYTES));
        page->name_bytes += strlen("\"\",");
        for (size_t i = 0; i < size; i++)
            page->name_bytes += (uint8_t)name[i] < ' ' || strchr("<\"\\/", name[i]) ? ESCAPE_BYTES : 1;
    }
    return number ? json_object_new_uint64(*number) : NULL;
}

static struct json_object *root_number(struct page *page, const struct root_group *root)
{
    SCOPED_MEMORY char *words = root_words(root);

    return name_number(page, words ?: "");
}

static struct json_object *row_of(size_t count, struct json_object *const *cells)
{
    struct json_object *row = json_object_new_array();

    for (size_t i = 0; i < count; i++)
        json_append(row, cells[i]);
    return row;
}

#define ROW_OF(...)                                                        \
    row_of(sizeof((struct json_object *[]){__VA_ARGS__}) / sizeof(void *), \
           (struct json_object *[]){__VA_ARGS__})
#define NUMBER(value) json_object_new_int64((int64_t)(value))

static void add_suspect_line(void *lines, const char *label, const char *text)
{
    json_append(lines, ROW_OF(json_object_new_string(label ?: ""),
                              text_up_to(text, label && !*label ? MAX_NAME_BYTES / 3 : MAX_LINE_BYTES)));
}

static struct json_object *suspects_of(const struct heap_report *report)
{
    struct json_object *suspects = json_object_new_array();

    for (size_t i = 0; i < report->suspects->count; i++) {
        struct json_object *lines = json_object_new_array();

        suspect_describe(report, &report->suspects->items[i], add_suspect_line, lines);
        json_append(suspects, lines);
    }
    return suspects;
}

static int compare_retained(const void *a, const void *b)
{
    const struct path_step *first = *(const void *const *)a;
    const struct path_step *second = *(const void *const *)b;

    return descending(first->retained_bytes, second->retained_bytes)
               ?: descending(second->number, first->number);
}

/* The largest steps, each after the one before it: [1 + that one's row or 0, root, type, count, bytes,
 * retained]. */
static int put_tree(struct page *page, struct json_object *data)
{
    __attribute__((cleanup(paths_free))) struct paths tree = {0};
    SCOPED_MEMORY uint32_t *rows =
        dominated_paths_find(&tree, page->report->snapshot) ? NULL : node_array(tree.steps.count);
    struct json_object *array;

    if (!rows)
        return -ENOMEM;
    array = json_object_new_array();
    if (tree.steps.count)
        qsort(tree.steps.items, tree.steps.count, sizeof(void *), compare_retained);
    for (uint32_t i = 0; i < min_u64(tree.steps.count, MAX_TREE_STEPS); i++) {
        const struct path_step *step = tree.steps.items[i];

        rows[step->number] = i + 1;
        json_append(array,
                    ROW_OF(NUMBER(step->before ? rows[step->before->number] : 0),
                           step->before ? NULL : root_number(page, step->root), name_number(page, step->name),
                           NUMBER(step->count), NUMBER(step->bytes), NUMBER(step->retained_bytes)));
    }
    json_put(data, "tree", array);
    return 0;
}

/* Each is [1 + the row before or 0, the root or the field, type, how many steps repeat]. Returns 1 + the
 * last's row. */
static uint32_t add_path(struct page *page, struct json_object *array, uint32_t *rows,
                         const struct path_step *end)
{
    const struct path_step *steps[MAX_PATH_STEPS];

    for (size_t i = 0, count = path_steps(end, steps); i < count; i++) {
        if (rows[steps[i]->number])
            continue;
        json_append(array, ROW_OF(NUMBER(i ? rows[steps[i - 1]->number] : 0),
                                  i ? name_number(page, steps[i]->field) : root_number(page, end->root),
                                  name_number(page, steps[i]->name), NUMBER(steps[i]->repeated)));
        rows[steps[i]->number] = (uint32_t)json_object_array_length(array);
    }
    return rows[end->number];
}

struct type_row {
    const struct heap_type *type;
    const struct change *change;
    const struct path_step *ends[PATHS_OF_A_TYPE];
};

static uint64_t weight_of(const struct type_row *row)
{
    return max_u64(max_u64(row->type->all.retained_bytes, row->type->all.bytes),
                   row->change ? (uint64_t)llabs(row->change->retained_bytes) : 0);
}

static int compare_rows(const void *a, const void *b)
{
    return descending(weight_of(a), weight_of(b))
               ?: strcmp(((const struct type_row *)a)->type->name, ((const struct type_row *)b)->type->name);
}

/* The largest first, for the caller to free; or NULL. */
static struct type_row *type_rows(const struct heap_report *report)
{
    const struct heap_types *types = &report->snapshot->types;
    __attribute__((cleanup(type_paths_free))) struct type_paths paths = {0};
    struct type_row *rows =
        type_paths_find(&paths, report->snapshot, false) ? NULL : array_new(types->count + 1, sizeof(*rows));

    for (size_t i = 0; rows && i < types->count; i++) {
        const struct heap_type *type = types->items[i];

        rows[type->index].type = type;
        if (report->growth)
            rows[type->index].change =
                map_find_key(&report->growth->by_type, type->name, strlen(type->name) + 1);
    }
    for (size_t i = paths.ends.count; rows && i--;) {
        const struct path_step **ends = rows[paths.ends.items[i]->type->index].ends;

        memmove(ends + 1, ends, (PATHS_OF_A_TYPE - 1) * sizeof(void *));
        ends[0] = paths.ends.items[i];
    }
    if (rows)
        qsort(rows, types->count, sizeof(*rows), compare_rows);
    return rows;
}

/* Each is [name, [count, bytes, retained, and in a comparison their changes], [[path, count, bytes], ...]].
 */
static int put_types(struct page *page, struct json_object *data)
{
    const struct snapshot *snapshot = page->report->snapshot;
    SCOPED_MEMORY struct type_row *rows = type_rows(page->report);
    SCOPED_MEMORY uint32_t *step_rows = node_array(snapshot->holders.paths.steps.count);
    struct json_object *types = json_object_new_array();
    struct json_object *steps = json_object_new_array();
    size_t path_rows = 0;
    size_t count = 0;

    json_put(data, "types", types);
    json_put(data, "steps", steps);
    for (const struct type_row *row = rows; rows && step_rows && row < rows + snapshot->types.count; row++) {
        const struct heap_amount *all = &row->type->all;
        struct json_object *figures;
        struct json_object *paths;
        struct json_object *name;

        if (!all->count || count++ >= MAX_TYPE_ROWS)
            continue;
        name = name_number(page, row->type->name);
        figures = ROW_OF(NUMBER(all->count), NUMBER(all->bytes), NUMBER(all->retained_bytes));
        for (int i = 0; row->change && i < 3; i++)
            json_append(figures, NUMBER(((int64_t[]){row->change->count, row->change->bytes,
                                                     row->change->retained_bytes})[i]));
        paths = json_object_new_array();
        for (int i = 0; i < PATHS_OF_A_TYPE && row->ends[i] &&
                        path_rows++ + json_object_array_length(steps) < MAX_PATH_ROWS;
             i++)
            json_append(paths, ROW_OF(NUMBER(add_path(page, steps, step_rows, row->ends[i])),
                                      NUMBER(row->ends[i]->count), NUMBER(row->ends[i]->bytes)));
        json_append(types, ROW_OF(name, figures, paths));
    }
    json_put_count(data, "type_count", count);
    return rows && step_rows && types && steps ? 0 : -ENOMEM;
}

static void put_totals(struct json_object *data, const struct heap_report *report)
{
    SCOPED_MEMORY char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (out) {
        summary_write_page_header(out, report->process);
        heap_write_totals(out, report);
        fclose(out);
    }
    json_put(data, "totals", text_up_to(text ?: "", (size_t)10 * MAX_LINE_BYTES));
    json_put_count(data, "bytes", report->snapshot->total.all.bytes);
    json_put_flag(data, "compares", report->growth);
    json_put(data, "suspects", suspects_of(report));
    json_put_text(data, "no_suspect", no_suspect_words(report->suspects));
}

int heap_page_write(FILE *out, const struct heap_report *report)
{
    struct page page = {.report = report,
                        .names = ROW_OF(json_object_new_string("[a name that did not fit the page]"))};
    struct json_object *data = json_object_new_object();
    int result = data && page.names ? put_tree(&page, data) ?: put_types(&page, data) : -ENOMEM;

    put_totals(data, report);
    json_put(data, "names", page.names);
    map_clear(&page.name_numbers, NULL);
    html_begin(out, "Heap snapshot");
    html_begin_data(out);
    html_write_json(out, data);
    html_end_data(out);
    html_end(out, heap_script);
    return result;
}
