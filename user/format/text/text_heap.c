#include "format/text/text_heap.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "format/text/text_table.h"
#include "view/summary.h"

/* For the caller to free. */
static char *root_words(enum root_kind kind, uint32_t flags, const char *name)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (uint32_t flag = 0; flag < ROOT_FLAG_COUNT; flag++)
        if (flags >> flag & 1)
            fprintf(out, "%s ", name_of(&root_flag_names, flag));
    fprintf(out, "%s%s%s", name_of(&root_kind_names, kind), *name ? " " : "", name);
    fclose(out);
    return text;
}

static void write_totals(FILE *out, const struct heap_report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const char *lead = ": ";

    summary_write_header(out, report->process);
    if (!snapshot->complete)
        fprintf(out, "  INCOMPLETE  %s. These are only the objects that came\n", heap_flaw_words(report));
    fprintf(out, "  Heap        %s in %" PRIu64 " objects", BYTES_TEXT(snapshot->total.all.bytes),
            snapshot->total.all.count);
    for (uint32_t generation = 0; snapshot->graph.has_generations && generation <= GEN_UNKNOWN;
         generation++) {
        if (snapshot->total.generations[generation].count) {
            fprintf(out, "%s%s %s", lead, BYTES_TEXT(snapshot->total.generations[generation].bytes),
                    name_of(&heap_generation_names, generation));
            lead = ", ";
        }
    }
    if (snapshot->total.tracing.count)
        fprintf(out, "\n  Set apart   %s in %" PRIu64 " objects that the runtime made for tracing",
                BYTES_TEXT(snapshot->total.tracing.bytes), snapshot->total.tracing.count);
    if (snapshot->pause_ns)
        fprintf(out, "\n  Paused      %s, in GC %u", TIME_TEXT(snapshot->pause_ns),
                snapshot->graph.gc_number);
    putc('\n', out);
}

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
    size_t count = min_u64(snapshot->type_count, report->top);
    bool has_generations = snapshot->graph.has_generations;
    SCOPED_MEMORY const struct heap_type **largest =
        sorted(snapshot->types, snapshot->type_count, compare_sizes);

    /* Those that only tracing has come last in either order. */
    while (count && !snapshot->types[count - 1]->all.count)
        count--;
    BEGIN(sink, "Types that retain most", "Retained", "Size", "Count", "Type");
    for (struct heap_type **type = snapshot->types; snapshot->complete && type < snapshot->types + count;
         type++)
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

    BEGIN(sink, "Roots that hold most", "Size", "Objects", "Roots", "Root");
    for (size_t i = 0, shown = 0; groups && i < snapshot->group_count && shown < report->top; i++) {
        SCOPED_MEMORY char *words = root_words(groups[i]->kind, groups[i]->flags, groups[i]->name);

        if (!groups[i]->objects || groups[i]->kind == ROOT_TRACING)
            continue;
        shown++;
        ROW(sink, BYTES_TEXT(groups[i]->bytes), COUNT_TEXT(groups[i]->objects), COUNT_TEXT(groups[i]->roots),
            words ?: "");
    }
    END(sink, "--why TYPE shows the paths from the roots to a type.");
}

static void write_path(FILE *out, const struct path_step *end)
{
    const struct path_step *steps[MAX_PATH_STEPS];
    SCOPED_MEMORY char *root = root_words(end->root->kind, end->root->flags, end->root->name);

    fprintf(out, "\n  %" PRIu64 " object%s, %s, from ", end->count, plural(end->count),
            BYTES_TEXT(end->bytes));
    text_show(out, root ?: "");
    for (size_t i = 0, count = path_steps(end, steps); i < count; i++) {
        fputs("\n    ", out);
        text_show(out, steps[i]->name);
        if (steps[i]->repeated == 1)
            fputs("  (a chain of them)", out);
        else if (steps[i]->repeated)
            fprintf(out, "  (a chain of the last %u steps)", steps[i]->repeated);
    }
    putc('\n', out);
}

static void write_paths(FILE *out, const struct heap_report *report)
{
    const struct root_paths *paths = report->paths;
    size_t count = min_u64(paths->count, report->top);
    size_t selected = 0;

    for (size_t i = 0; i < report->snapshot->type_count; i++) {
        const struct heap_type *type = report->snapshot->types[i];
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
    fprintf(out, "%sThe commonest paths (%zu of %zu):\n", selected > 1 ? "\n\n" : " ", count, paths->count);
    for (size_t i = 0; i < count; i++)
        write_path(out, paths->ends[i]);
}

static struct shown show_change(int64_t change, struct shown (*show)(uint64_t))
{
    struct shown shown;

    snprintf(shown.text, sizeof(shown.text), "%s%.40s",
             change > 0 ? "+"
             : change   ? "-"
                        : "",
             show((uint64_t)llabs(change)).text);
    return shown;
}

static void write_growth(FILE *out, const struct heap_report *report, const struct section_sink *sink)
{
    const struct growth *growth = report->growth;

    if (!growth->type_count || growth->types[0]->bytes <= 0)
        fputs("\nNo type grew.\n", out);
    BEGIN(sink, "Types that grew most", "Size", "Count", "Retained", "Mostly under", "Type");
    for (size_t i = 0; i < min_u64(growth->type_count, report->top) && growth->types[i]->bytes > 0; i++) {
        const struct change *type = growth->types[i];
        SCOPED_MEMORY char *root = root_words(type->root_kind, 0, type->root_name);

        ROW(sink, show_change(type->bytes, show_bytes).text, show_change(type->count, show_count).text,
            strcmp(type->type_name, UNMATCHED_TYPES) ? show_change(type->retained_bytes, show_bytes).text
                                                     : "unknown",
            root ?: "", type->type_name);
    }
    END(sink, NULL);
    BEGIN(sink, "Roots under which the heap grew most", "Size", "Objects", "Root");
    for (size_t i = 0; i < min_u64(growth->root_count, report->top) && growth->roots[i]->bytes > 0; i++) {
        const struct change *root = growth->roots[i];
        SCOPED_MEMORY char *words = root_words(root->root_kind, 0, root->root_name);

        ROW(sink, show_change(root->bytes, show_bytes).text, show_change(root->count, show_count).text,
            words ?: "");
    }
    END(sink, NULL);
}

void heap_write_text(FILE *out, const struct heap_report *report)
{
    struct text_table table = {.out = out};
    struct section_sink sink = text_table_sink(&table);

    write_totals(out, report);
    if (report->growth)
        write_growth(out, report, &sink);
    if (report->paths)
        write_paths(out, report);
    if (!report->growth && !report->paths) {
        write_types(report, &sink);
        write_roots(report, &sink);
    }
}
