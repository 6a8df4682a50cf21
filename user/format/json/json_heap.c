#include "format/json/json_heap.h"

#include "base/json.h"
#include "base/util.h"

static void put_amount(struct json_object *object, const struct heap_amount *amount, bool with_retained)
{
    json_put_count(object, "count", amount->count);
    json_put_count(object, "bytes", amount->bytes);
    json_put(object, "retained_bytes", with_retained ? json_object_new_uint64(amount->retained_bytes) : NULL);
}

static void put_amounts(struct json_object *line, const struct heap_type *type, bool with_retained)
{
    struct json_object *generations = json_object_new_object();

    put_amount(line, &type->all, with_retained);
    for (uint32_t generation = 0; generation <= GEN_UNKNOWN; generation++) {
        struct json_object *object = type->generations[generation].count ? json_object_new_object() : NULL;

        if (object) {
            put_amount(object, &type->generations[generation], with_retained);
            json_put(generations, name_of(&heap_generation_names, generation), object);
        }
    }
    json_put(line, "generations", generations);
}

static void put_tracing(struct json_object *line, const struct snapshot *snapshot,
                        const struct heap_type *type)
{
    bool is_known = snapshot->complete && !(snapshot->graph.lacks & LACKS_EVENT_SOURCE);

    json_put(line, "tracing_count", is_known ? json_object_new_uint64(type->tracing.count) : NULL);
    json_put(line, "tracing_bytes", is_known ? json_object_new_uint64(type->tracing.bytes) : NULL);
}

static void put_root(struct json_object *line, enum root_kind kind, const char *name)
{
    json_put_text(line, "root_kind", name ? name_of(&root_kind_names, kind) : NULL);
    json_put_text(line, "root_name", name && *name ? name : NULL);
}

static void put_group(struct json_object *line, const struct root_group *group)
{
    struct json_object *flags = json_object_new_array();

    for (uint32_t flag = 0; flag < ROOT_FLAG_COUNT; flag++)
        if (group->flags >> flag & 1)
            json_append(flags, json_object_new_string(name_of(&root_flag_names, flag)));
    put_root(line, group->kind, group->name);
    json_put(line, "root_flags", flags);
}

static void write_totals(FILE *out, const struct heap_report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct json_object *line = json_process_line("heap", report->process->pid);

    json_put_count(line, "number", snapshot->graph.gc_number);
    json_put(line, "pause_ns", snapshot->pause_ns ? json_object_new_uint64(snapshot->pause_ns) : NULL);
    json_put_flag(line, "complete", snapshot->complete);
    json_put_text(line, "why_not", snapshot->complete ? NULL : heap_flaw_words(report));
    json_put_count(line, "references", snapshot->graph.references);
    put_amounts(line, &snapshot->total, false);
    put_tracing(line, snapshot, &snapshot->total);
    json_write(out, line);
}

static void write_path(FILE *out, const struct heap_report *report, const struct path_step *end)
{
    struct json_object *line = json_process_line("root_path", report->process->pid);
    struct json_object *path = json_object_new_array();
    struct json_object *chains = json_object_new_array();
    const struct path_step *steps[MAX_PATH_STEPS];

    for (size_t i = 0, count = path_steps(end, steps); i < count; i++) {
        struct json_object *chain = steps[i]->repeated ? json_object_new_object() : NULL;

        json_append(path, json_object_new_string(steps[i]->name));
        if (chain) {
            json_put_count(chain, "first", i + 1 - steps[i]->repeated);
            json_put_count(chain, "last", i);
            json_append(chains, chain);
        }
    }
    json_put_text(line, "type_name", end->name);
    put_group(line, end->root);
    json_put(line, "path", path);
    json_put(line, "chains", chains);
    json_put_count(line, "count", end->count);
    json_put_count(line, "bytes", end->bytes);
    json_write(out, line);
}

static bool is_wanted(const struct heap_report *report, const char *type_name)
{
    const struct heap_type *type =
        type_name ? map_find_key(&report->snapshot->types_by_name, type_name, strlen(type_name) + 1) : NULL;

    return !report->selects || (type && type->selected);
}

static void write_changes(FILE *out, const struct heap_report *report, const struct change **changes,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct change *change = changes[i];
        struct json_object *line;

        if (!is_wanted(report, change->type_name))
            continue;
        line = json_process_line(change->type_name ? "type_growth" : "root_growth", report->process->pid);
        if (change->type_name) {
            json_put_text(line, "type_name", change->type_name);
            json_put(line, "retained_bytes",
                     strcmp(change->type_name, UNMATCHED_TYPES)
                         ? json_object_new_int64(change->retained_bytes)
                         : NULL);
        }
        json_put(line, "count", json_object_new_int64(change->count));
        json_put(line, "bytes", json_object_new_int64(change->bytes));
        put_root(line, change->root_kind, change->root_name);
        json_write(out, line);
    }
}

void heap_write_json(FILE *out, const struct heap_report *report)
{
    const struct snapshot *snapshot = report->snapshot;

    write_totals(out, report);
    for (size_t i = 0; i < snapshot->type_count; i++) {
        struct json_object *line;

        if (!is_wanted(report, snapshot->types[i]->name))
            continue;
        line = json_process_line("heap_type", report->process->pid);
        json_put_text(line, "type_name", snapshot->types[i]->name);
        put_amounts(line, snapshot->types[i], snapshot->complete);
        put_tracing(line, snapshot, snapshot->types[i]);
        json_write(out, line);
    }
    for (size_t i = 0; !report->selects && i < snapshot->group_count; i++) {
        const struct root_group *group = snapshot->groups[i];
        struct json_object *line = group->roots ? json_process_line("heap_root", report->process->pid) : NULL;

        if (line) {
            put_group(line, group);
            json_put_count(line, "roots", group->roots);
            json_put_count(line, "count", group->objects);
            json_put_count(line, "bytes", group->bytes);
            json_write(out, line);
        }
    }
    for (size_t i = 0; report->paths && i < min_u64(report->paths->count, report->top); i++)
        write_path(out, report, report->paths->ends[i]);
    if (report->growth) {
        write_changes(out, report, report->growth->types, report->growth->type_count);
        write_changes(out, report, report->growth->roots, report->growth->root_count);
    }
}
