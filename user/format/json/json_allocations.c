#include "format/json/json_allocations.h"

#include "analysis/native_growth.h"
#include "base/json.h"
#include "view/allocation_sections.h"

static void put_ages(struct json_object *line, const struct process_result *process,
                     const struct sampled *sum)
{
    if (!profile_has_ages(&process->allocations))
        return;
    json_put_known(line, "mean_age_ns", sum->samples, sampled_mean_age_ns(sum));
    json_put_known(line, "max_age_ns", sum->samples, sum->oldest_ns);
}

static struct json_object *json_method(const struct process_result *process, const struct frame *method)
{
    struct json_object *line = json_process_line("alloc_method", process->pid);
    struct json_object *lines = json_object_new_array();

    json_put_text(line, "name", method->name);
    json_put_count(line, "own_bytes", method->own.bytes);
    json_put_count(line, "inclusive_bytes", method->inclusive_bytes);
    json_put_count(line, "samples", method->own.samples);
    put_ages(line, process, &method->own);
    for (const struct place *place = method->lines; place; place = place->next) {
        struct json_object *item = json_object_new_object();

        json_put_text(item, "file", place->file);
        json_put_count(item, "line", place->number);
        json_put_count(item, "bytes", place->own_bytes);
        json_append(lines, item);
    }
    json_put(line, "lines", lines);
    return line;
}

static struct json_object *json_site(const char *type, const struct process_result *process,
                                     const struct site *site)
{
    struct json_object *line = json_process_line(type, process->pid);
    struct json_object *stack = json_object_new_array();

    if (site->type) {
        json_put_text(line, "type_name", site->type->name);
        json_put_text(line, "heap", name_of(&heap_names, site->heap));
        json_put_count(line, "bytes", site->sum.bytes);
    }
    json_put_count(line, site->type ? "samples" : "calls", site->sum.samples);
    put_ages(line, process, &site->sum);
    for (size_t i = 0; i < site->depth; i++)
        json_append(stack, json_object_new_string(site->frames[i]->name));
    json_put(line, "stack", stack);
    return line;
}

static struct json_object *json_survival(const struct process_result *process)
{
    const struct allocation_profile *allocations = &process->allocations;
    struct json_object *line = json_process_line("survival", process->pid);

    json_put_count(line, "gcs", allocations->survival.gcs);
    json_put_count(line, "full_gcs", allocations->survival.full_gcs);
    json_put_known(line, "alive_bytes", allocations->survival.full_gcs,
                   allocations->stacks.lists[LIST_MAIN].bytes);
    json_put_known(line, "died_bytes", allocations->survival.full_gcs,
                   allocations->stacks.lists[LIST_DIED].bytes);
    json_put_count(line, "promoted_bytes", allocations->stacks.lists[LIST_PROMOTED].bytes);
    json_put_count(line, "unexamined_bytes", allocations->survival.unexamined_bytes);
    json_put_count(line, "unknown_bytes", allocations->survival.unknown_bytes);
    return line;
}

static struct json_object *json_native(const struct process_result *process)
{
    const struct native_totals *native = &process->allocations.native;
    struct native_growth growth = native_growth_of(process);
    struct json_object *line = json_process_line("native", process->pid);

    json_put_count(line, "duration_ns", process_sampled_ns(process));
    json_put_count(line, "allocated_bytes", native->allocated_bytes);
    json_put_count(line, "alive_bytes", native->live_bytes);
    json_put_count(line, "unknown_bytes", native->unfollowed.bytes);
    json_put_count(line, "overflowed_samples", native->unfollowed.samples);
    json_put_known(line, "grown_bytes", growth.is_known, growth.grown_bytes);
    json_put_known(line, "explained_bytes", growth.is_known, growth.explained_bytes);
    json_put_count(line, "libraries", native->libraries);
    json_put_count(line, "unhooked_libraries", native->unhooked_libraries);
    json_put_flag(line, "sampled_mmap", native->has_mappings);
    return line;
}

void allocations_write_json(FILE *out, const struct process_result *process)
{
    static const char *const types[LIST_COUNT] = {"alloc", "died", "promoted", "collect"};
    const struct allocation_profile *allocations = &process->allocations;

    for (size_t i = 0; i < allocations->stacks.method_count; i++)
        json_write(out, json_method(process, allocations->stacks.methods[i]));
    for (enum site_list list = LIST_MAIN; list < LIST_COUNT; list++)
        for (size_t i = 0; i < allocations->stacks.lists[list].count; i++)
            json_write(out, json_site(types[list], process, allocations->stacks.lists[list].items[i]));
    if (allocations->options.native && allocations->native.was_sampled)
        json_write(out, json_native(process));
    else if (!allocations->options.native && allocations->options.live)
        json_write(out, json_survival(process));
}
