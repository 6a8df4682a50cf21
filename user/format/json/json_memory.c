#include "format/json/json_memory.h"

#include "analysis/memory/growth.h"
#include "base/units.h"
#include "format/json/json_fields.h"

int json_write_memory_event(FILE *out, const struct process_result *process, const struct event *event)
{
    const struct gc_figures *gc = &process->memory.exceptions.gc;
    struct json_object *line;

    if (event->type->key == EVENT_Memory) {
        line = json_process_line("memory", process->pid);
        json_put_fields(line, &memory_fields, &(struct subject){.process = process});
    } else if (event->type->key == EVENT_OutOfMemory) {
        line = json_process_line("out_of_memory", process->pid);
        json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, event->time_ns)).text);
        json_put_known(line, "gc_limit_bytes", gc->limit_bytes, gc->limit_bytes);
        json_put_known(line, "objects_bytes", gc->limit_bytes, gc_objects_bytes(gc, GEN0, GEN_PINNED));
        json_put_known(line, "committed_bytes", gc->limit_bytes, gc->committed_bytes);
    } else {
        return 0;
    }
    return json_write(out, line);
}

static int write_growth(FILE *out, const struct process_result *process)
{
    struct memory_growth growth = memory_growth_of(&process->memory);
    struct json_object *groups[2];
    struct json_object *line;

    if (!growth.span_ns)
        return 0;
    line = json_process_line("memory_growth", process->pid);
    json_put_count(line, "span_ns", growth.span_ns);
    json_put(line, "parts", groups[0] = json_object_new_object());
    json_put(line, "container", groups[1] = json_object_new_object());
    for (uint32_t grower = 0; grower < GROWER_COUNT; grower++)
        if (grower_is_known(&process->memory, grower))
            json_put(groups[grower >= PART_COUNT], grower_name(grower),
                     json_object_new_int64(grown_bytes(&growth, grower)));
    json_put_known(line, "until_limit_ns", growth.until_limit_ns.known, growth.until_limit_ns.number);
    return json_write(out, line);
}

int json_write_memory_details(FILE *out, const struct process_result *process)
{
    const struct large_mappings *largest = &process->memory.largest;
    int result = write_growth(out, process);

    for (size_t i = 0; i < largest->list.count && !result; i++) {
        const struct large_mapping *mapping = &largest->list.items[i];
        struct json_object *line = json_process_line("memory_mapping", process->pid);
        bool is_arena = mapping->area == AREA_MALLOC_ARENAS;

        json_put_text(line, "kind", is_arena ? "arena" : name_of(&part_names, part_of_area(mapping->area)));
        json_put_text(line, "name", mapping->name);
        json_put_count(line, "address", mapping->address);
        json_put_count(line, "resident_bytes", mapping->pages.resident_bytes);
        json_put_count(line, "swapped_bytes", mapping->pages.swapped_bytes);
        json_put_known(line, "free_bytes", is_arena, mapping->free_bytes);
        result = json_write(out, line);
    }
    return result;
}
