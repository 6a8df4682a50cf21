#include "format/json/json_heap.h"

#include "base/json.h"
#include "base/scope.h"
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
    json_put_text(line, "root_thread", *group->thread ? group->thread : NULL);
    json_put(line, "root_flags", flags);
}

static void write_totals(FILE *out, const struct heap_report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    struct json_object *line = json_process_line("heap", report->process->pid);

    json_put_known(line, "number", snapshot->graph.gc_number, snapshot->graph.gc_number);
    json_put_known(line, "pause_ns", snapshot->graph.pause_ns, snapshot->graph.pause_ns);
    json_put_flag(line, "sampled", snapshot->graph.weights);
    json_put_flag(line, "complete", snapshot->complete);
    json_put_text(line, "why_not", snapshot->complete ? NULL : heap_flaw_words(report));
    json_put_count(line, "references", snapshot->graph.references);
    put_amounts(line, &snapshot->total, false);
    put_tracing(line, snapshot, &snapshot->total);
    json_write(out, line);
}

static void put_path(struct json_object *line, const struct owned_path *path, const char *owner)
{
    struct json_object *types = json_object_new_array();
    struct json_object *fields = json_object_new_array();
    struct json_object *chains = json_object_new_array();

    for (size_t i = 0; i < path->count; i++) {
        uint32_t repeated = path->steps[i]->repeated;
        struct json_object *chain = repeated ? json_object_new_object() : NULL;

        json_append(types, json_object_new_string(path->steps[i]->name));
        json_append(fields, path->fields[i] ? json_object_new_string(path->fields[i]) : NULL);
        if (chain) {
            json_put_count(chain, "first", saturating_sub(i + 1, repeated));
            json_put_count(chain, "last", i);
            json_append(chains, chain);
        }
    }
    json_put_text(line, "owner", owner && *owner ? owner : NULL);
    put_group(line, path->root);
    json_put(line, "path", types);
    json_put(line, "fields", fields);
    json_put(line, "chains", chains);
}

static void write_path(FILE *out, const struct heap_report *report, const struct path_step *end)
{
    struct json_object *line = json_process_line("root_path", report->process->pid);
    SCOPED_MEMORY char *owner = NULL;
    struct owned_path path;

    owners_find(&path, end, end);
    owner = owner_name(&path);
    json_put_text(line, "type_name", end->name);
    put_path(line, &path, owner);
    json_put_count(line, "count", end->count);
    json_put_count(line, "bytes", end->bytes);
    json_write(out, line);
}

static void put_evidence(struct json_object *line, const struct heap_graph *graph,
                         const struct suspect *suspect)
{
    struct json_object *pins = json_object_new_array();
    struct json_object *frames = json_object_new_array();

    for (size_t i = 0; i < MAX_PIN_STACKS && suspect->pin_stacks[i].count; i++) {
        struct json_object *pin = json_object_new_object();

        json_put_count(pin, "count", suspect->pin_stacks[i].count);
        json_put(pin, "stack", json_lines_of(suspect->pin_stacks[i].frames));
        json_append(pins, pin);
    }
    for (size_t i = 0; suspect->path.root->kind == ROOT_FINALIZER && i < graph->finalizer_frames.count; i++)
        json_append(frames, json_object_new_string(graph->finalizer_frames.items[i]));
    json_put(line, "pinned", json_object_new_int64(suspect->pinned));
    json_put_count(line, "gap_bytes", suspect->gap_bytes);
    json_put(line, "pin_stacks", pins);
    json_put(line, "load_contexts", json_object_new_int64(suspect->unloaded));
    json_put(line, "finalizer_stack", frames);
}

static void write_suspect(FILE *out, const struct heap_report *report, const struct suspect *suspect)
{
    struct json_object *line = json_process_line("suspect", report->process->pid);
    struct json_object *contents = json_object_new_array();

    for (size_t i = 0; i < MAX_CONTENTS && suspect->contents[i].type; i++) {
        struct json_object *content = json_object_new_object();

        json_put_text(content, "type_name", suspect->contents[i].type->name);
        json_put(content, "count", json_object_new_int64(suspect->contents[i].count));
        json_put(content, "bytes", json_object_new_int64(suspect->contents[i].bytes));
        json_append(contents, content);
    }
    json_put_text(line, "type_name", suspect_type_name(suspect));
    json_put_count(line, "retained_bytes", suspect->retained_bytes);
    json_put_count(line, "shared_bytes", suspect->shared_bytes);
    json_put(line, "grown_bytes",
             report->suspects->are_of_growth ? json_object_new_int64(suspect->bytes) : NULL);
    json_put(line, "count", json_object_new_int64(suspect->count));
    json_put(line, "contents", contents);
    put_path(line, &suspect->path, suspect->owner);
    json_put_text(line, "pattern", suspect->leak ? suspect->leak->name : NULL);
    json_put_text(line, "advice", suspect->leak ? suspect->leak->remedy : NULL);
    put_evidence(line, &report->snapshot->graph, suspect);
    json_write(out, line);
}

static bool is_wanted(const struct heap_report *report, const char *type_name)
{
    const struct heap_type *type = type_name ? heap_types_find(&report->snapshot->types, type_name) : NULL;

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
            SCOPED_MEMORY char *owner = suspects_owner_of_type(report->suspects, change->type_name);

            json_put_text(line, "type_name", change->type_name);
            json_put_text(line, "owner", owner && *owner ? owner : NULL);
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
    for (size_t i = 0; !report->selects && i < report->suspects->count; i++)
        write_suspect(out, report, &report->suspects->items[i]);
    for (size_t i = 0; i < snapshot->types.count; i++) {
        struct json_object *line;

        if (!is_wanted(report, snapshot->types.items[i]->name))
            continue;
        line = json_process_line("heap_type", report->process->pid);
        json_put_text(line, "type_name", snapshot->types.items[i]->name);
        put_amounts(line, snapshot->types.items[i], snapshot->complete);
        put_tracing(line, snapshot, snapshot->types.items[i]);
        json_write(out, line);
    }
    for (size_t i = 0; !report->selects && i < snapshot->group_count; i++) {
        const struct root_group *group = snapshot->groups[i];
        struct json_object *line =
            group->roots || group->objects ? json_process_line("heap_root", report->process->pid) : NULL;

        if (line) {
            put_group(line, group);
            json_put_count(line, "roots", group->roots);
            json_put_count(line, "count", group->objects);
            json_put_count(line, "bytes", group->bytes);
            json_write(out, line);
        }
    }
    for (size_t i = 0; report->paths && i < min_u64(report->paths->ends.count, report->top); i++)
        write_path(out, report, report->paths->ends.items[i]);
    if (report->growth) {
        write_changes(out, report, report->growth->types, report->growth->type_count);
        write_changes(out, report, report->growth->roots, report->growth->root_count);
    }
}
