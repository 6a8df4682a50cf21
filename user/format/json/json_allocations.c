#include "format/json/json_allocations.h"

#include "base/json.h"

static struct json_object *json_site(const char *type, const struct process_result *process,
                                     const struct site *site)
{
    struct json_object *line = json_process_line(type, process->pid);
    struct json_object *stack = json_object_new_array();

    if (site->type) {
        json_put_text(line, "type_name", site->type->name);
        json_put_text(line, "heap", name_of(&heap_names, site->heap));
        json_put_count(line, "bytes", site->bytes);
    }
    json_put_count(line, site->type ? "samples" : "calls", site->samples);
    for (size_t i = 0; i < site->depth; i++)
        json_append(stack, json_object_new_string(site->frames[i]->name));
    json_put(line, "stack", stack);
    return line;
}

void allocations_write_json(FILE *out, const struct process_result *process)
{
    static const char *const types[LIST_COUNT] = {"alloc", "died", "promoted", "collect"};
    const struct allocation_profile *allocations = &process->allocations;

    for (enum site_list list = LIST_MAIN; list < LIST_COUNT; list++)
        for (size_t i = 0; i < allocations->stacks.lists[list].count; i++)
            json_write(out, json_site(types[list], process, allocations->stacks.lists[list].items[i]));
    if (allocations->live) {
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
        json_write(out, line);
    }
}
