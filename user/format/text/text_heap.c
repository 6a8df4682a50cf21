#include "format/text/text_heap.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "format/text/text_table.h"
#include "view/summary.h"
#include "view/suspect_text.h"

static int compare_sizes(const void *a, const void *b)
{
    const struct heap_type *first = *(const void *const *)a;
    const struct heap_type *second = *(const void *const *)b;

    return descending(first->all.bytes, second->all.bytes) ?: strcmp(first->name, second->name);
}

/* A sorted copy of an array of pointers, for the caller to free. */
static void *sorted(const void *items, size_t count, int (*compare)(const void *, const void *))
{
    void *copy = array_new(count + 1, sizeof(void *));

    if (copy && count)
        qsort(memcpy(copy, items, count * sizeof(void *)), count, sizeof(void *), compare);
    return copy;
}

static void write_types(const struct heap_report *report, const struct section_sink *sink)
{
    const struct snapshot *snapshot = report->snapshot;
    size_t count = min_u64(snapshot->types.count, report->top);
    bool has_generations = snapshot->graph.has_generations;
    SCOPED_MEMORY const struct heap_type **largest =
        sorted(snapshot->types.items, snapshot->types.count, compare_sizes);

    /* Those that only tracing has come last in either order. */
    while (count && !snapshot->types.items[count - 1]->all.count)
        count--;
    BEGIN(sink, "Types that retain most", "Retained", "Size", "Count", "Type");
    for (struct heap_type **type = snapshot->types.items;
         snapshot->complete && type < snapshot->types.items + count; type++)
        ROW(sink, BYTES_TEXT((*type)->all.retained_bytes), BYTES_TEXT((*type)->all.bytes),
            COUNT_TEXT((*type)->all.count), (*type)->name);
    END(sink, NULL);
    if (has_generations)
        BEGIN(sink, "Largest types, by generation", "Size", "Count", "Gen0", "Gen1", "Gen2", "LOH", "POH",
              "Type");
    else
        BEGIN(sink, "Largest types", "Size", "Count", "Type");
    for (size_t i = 0; largest && i < count; i++) {
        const struct heap_amount *in = largest[i]->generations;

        if (!has_generations)
            ROW(sink, BYTES_TEXT(largest[i]->all.bytes), COUNT_TEXT(largest[i]->all.count), largest[i]->name);
        else
            ROW(sink, BYTES_TEXT(largest[i]->all.bytes), COUNT_TEXT(largest[i]->all.count),
                BYTES_TEXT(in[GEN0].bytes), BYTES_TEXT(in[GEN1].bytes), BYTES_TEXT(in[GEN2].bytes),
                BYTES_TEXT(in[GEN_LARGE].bytes), BYTES_TEXT(in[GEN_PINNED].bytes), largest[i]->name);
    }
    END(sink, NULL);
}

static int compare_groups(const void *a, const void *b)
{
    const struct root_group *first = *(const void *const *)a;
    const struct root_group *second = *(const void *const *)b;

    return descending(first->bytes, second->bytes) ?: descending(second->number, first->number);
}

static void write_roots(const struct heap_report *report, const struct section_sink *sink)
{
    const struct snapshot *snapshot = report->snapshot;
    SCOPED_MEMORY const struct root_group **groups =
        sorted(snapshot->groups, snapshot->group_count, compare_groups);

    BEGIN(sink, "Roots that retain most", "Size", "Objects", "Roots", "Root");
    for (size_t i = 0, shown = 0; groups && i < snapshot->group_count && shown < report->top; i++) {
        SCOPED_MEMORY char *words = root_words(groups[i]);

        if (!groups[i]->objects || groups[i]->kind == ROOT_TRACING)
            continue;
        shown++;
        ROW(sink, BYTES_TEXT(groups[i]->bytes), COUNT_TEXT(groups[i]->objects),
            groups[i]->kind == ROOT_SHARED ? "-" : COUNT_TEXT(groups[i]->roots), words ?: "");
    }
    END(sink, "--why TYPE shows the paths from the roots to a type.");
}

static void write_path(FILE *out, const struct path_step *end)
{
    struct owned_path path;
    SCOPED_MEMORY char *root = NULL;
    SCOPED_MEMORY char *owner = NULL;

    owners_find(&path, end, end);
    root = root_words(path.root);
    owner = path.is_users && path.owned ? owner_name(&path) : NULL;
    fprintf(out, "\n  %" PRIu64 " object%s, %s, %s", end->count, plural(end->count), BYTES_TEXT(end->bytes),
            owner ? "in " : "");
    text_show(out, owner ?: "");
    fputs(owner ? ", from " : "from ", out);
    text_show(out, root ?: "");
    for (size_t i = 0; i < path.count; i++) {
        fputs("\n    ", out);
        text_show(out, path.fields[i] ?: "");
        fputs(path.fields[i] ? ": " : "", out);
        text_show(out, path.steps[i]->name);
        if (path.steps[i]->repeated == 1)
            fputs("  (a chain of them)", out);
        else if (path.steps[i]->repeated)
            fprintf(out, "  (a chain of the last %u steps)", path.steps[i]->repeated);
    }
    putc('\n', out);
}

static void write_paths(FILE *out, const struct heap_report *report)
{
    const struct type_paths *paths = report->paths;
    size_t count = min_u64(paths->ends.count, report->top);
    size_t selected = 0;

    for (size_t i = 0; i < report->snapshot->types.count; i++) {
        const struct heap_type *type = report->snapshot->types.items[i];
        const struct heap_amount *amount = type->all.count ? &type->all : &type->tracing;

        if (!type->selected || selected++ >= report->top)
            continue;
        putc('\n', out);
        text_show(out, type->name);
        fprintf(out, ": %" PRIu64 " object%s, %s, ", amount->count, plural(amount->count),
                BYTES_TEXT(amount->bytes));
        fprintf(out, type->all.count ? "retaining %s." : "set apart.", BYTES_TEXT(amount->retained_bytes));
    }
    if (selected > report->top)
        fprintf(out, "\n%zu more type%s.", selected - report->top, plural(selected - report->top));
    fprintf(out, "%sThe commonest paths (%zu of %zu):\n", selected > 1 ? "\n\n" : " ", count,
            paths->ends.count);
    for (size_t i = 0; i < count; i++)
        write_path(out, paths->ends.items[i]);
}

static int64_t rank_of(const struct change *change)
{
    return change->retained_bytes > change->bytes ? change->retained_bytes : change->bytes;
}

static int compare_changes(const void *a, const void *b)
{
    const struct change *first = *(const void *const *)a;
    const struct change *second = *(const void *const *)b;

    return descending_signed(rank_of(first), rank_of(second)) ?: strcmp(first->type_name, second->type_name);
}

static char *root_of(const struct change *change)
{
    return change->root_name
               ? root_words(&(struct root_group){.kind = change->root_kind, .name = change->root_name})
               : NULL;
}

static void write_growth(FILE *out, const struct heap_report *report, const struct section_sink *sink)
{
    const struct growth *growth = report->growth;
    SCOPED_MEMORY const struct change **types = sorted(growth->types, growth->type_count, compare_changes);

    if (!growth->type_count || growth->types[0]->bytes <= 0)
        fputs("\nNo type grew.\n", out);
    BEGIN(sink, "Types that grew most", "Retained", "Size", "Count", "Mostly in", "Type");
    for (size_t i = 0; types && i < min_u64(growth->type_count, report->top) && rank_of(types[i]) > 0; i++) {
        SCOPED_MEMORY char *owner = suspects_owner_of_type(report->suspects, types[i]->type_name);
        SCOPED_MEMORY char *root = root_of(types[i]);

        ROW(sink,
            strcmp(types[i]->type_name, UNMATCHED_TYPES) ? show_change(types[i]->retained_bytes, show_bytes).text
                                                         : "unknown",
            show_change(types[i]->bytes, show_bytes).text, show_change(types[i]->count, show_count).text,
            owner && *owner ? owner : root ?: "", types[i]->type_name);
    }
    END(sink, NULL);
    BEGIN(sink, "Roots under which the heap grew most", "Size", "Objects", "Root");
    for (size_t i = 0; i < min_u64(growth->root_count, report->top) && growth->roots[i]->bytes > 0; i++) {
        const struct change *root = growth->roots[i];
        SCOPED_MEMORY char *words = root_of(root);

        ROW(sink, show_change(root->bytes, show_bytes).text, show_change(root->count, show_count).text,
            words ?: "");
    }
    END(sink, NULL);
}

static void write_suspect_line(void *out, const char *label, const char *text)
{
    if (label)
        fprintf(out, "     %-9s ", label);
    text_show(out, text);
    putc('\n', out);
}

static void write_suspects(FILE *out, const struct heap_report *report)
{
    const struct suspects *suspects = report->suspects;

    fprintf(out, "\n%s\n", suspects->count ? "Suspects" : no_suspect_words(suspects));
    for (size_t i = 0; i < suspects->count; i++) {
        fprintf(out, "%s  %zu. ", i ? "\n" : "", i + 1);
        suspect_describe(report, &suspects->items[i], write_suspect_line, out);
    }
}

void heap_write_text(FILE *out, const struct heap_report *report)
{
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);

    summary_write_header(out, report->process);
    heap_write_totals(out, report);
    if (report->snapshot->complete && !report->selects)
        write_suspects(out, report);
    if (report->growth)
        write_growth(out, report, &sink);
    if (report->paths)
        write_paths(out, report);
    if (!report->growth && !report->paths) {
        write_types(report, &sink);
        write_roots(report, &sink);
    }
}
