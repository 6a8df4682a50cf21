#include "format/json/json_lines.h"

#include "base/units.h"
#include "format/json/json_causes.h"
#include "format/json/json_fields.h"
#include "format/json/json_findings.h"
#include "format/json/json_memory.h"
#include "view/payload.h"

struct json_object *json_description(uint32_t pid, const struct description *description, const char *why_not)
{
    struct json_object *line = json_process_line("process", pid);

    json_put_text(line, "runtime", description->runtime_version);
    json_put_text(line, "command", description->command);
    json_put_text(line, "container", description->container);
    json_put_text(line, "container_name", description->container_name);
    json_put_text(line, "pod", description->pod);
    json_put_text(line, "namespace", description->namespace);
    json_put_flag(line, "traceable", !why_not);
    json_put_text(line, "why_not", why_not);
    return line;
}

static int write_process(void *context, const struct process_result *process)
{
    const struct lines *lines = context;
    const struct description *description = &process->description;
    struct json_object *line = json_description(process->pid, description, NULL);

    json_put_text(line, "gc_mode", name_of(&gc_mode_names, description->mode));
    json_put_known(line, "server_heaps", description->server_heaps, description->server_heaps);
    json_put_known(line, "cpus", description->cpus, description->cpus);
    json_put_known(line, "cpu_limit_millicores", description->cpu_limit_millicores,
                   description->cpu_limit_millicores);
    json_put_known(line, "memory_limit_bytes", description->memory_limit_bytes,
                   description->memory_limit_bytes);
    json_put(line, "missing_evidence", json_missing_evidence(process));
    return json_write(lines->out, line);
}

/* Another tool's file says what its process is only at the end. */
static int write_early_process(void *context, const struct process_result *process)
{
    return process->described ? write_process(context, process) : 0;
}

static int write_loss(const struct lines *lines, const struct process_result *process,
                      const struct event *event)
{
    struct json_object *line = json_process_line("lost", process->pid);

    json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, event->time_ns)).text);
    json_put_count(line, "count", FIELDS_OF(Lost, event).Count);
    return json_write(lines->out, line);
}

static int write_event(void *context, const struct process_result *process, const struct event *event)
{
    const struct lines *lines = context;
    const struct event_type *type = event->type;
    struct json_object *line;

    if (type->key == EVENT_Lost)
        return write_loss(lines, process, event);
    if (event_provider(type) == PROVIDER_GCTRACE)
        return json_write_memory_event(lines->out, process, event);
    if (!lines->events)
        return 0;
    line = json_process_line("event", process->pid);
    json_put_count(line, "tid", event->tid);
    json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, event->time_ns)).text);
    json_put_text(line, "provider", type->provider_name);
    json_put_count(line, "id", type->id);
    json_put_text(line, "name", type->name);
    json_put_count(line, "version", type->version);
    json_put_count(line, "level", type->level);
    json_put_count(line, "keywords", type->keywords);
    json_put(line, "fields", payload_decode(event, FIELDS_AS_NUMBERS));
    return json_write(lines->out, line);
}

static int write_collection(void *context, const struct process_result *process,
                            const struct collection *collection)
{
    const struct lines *lines = context;
    struct json_writer line = {0};

    if (collection->gc.pause_ns < lines->min_pause_ns)
        return 0;
    json_add_text(&line, "type", "gc");
    json_add_count(&line, "pid", process->pid);
    json_add_fields(&line, &gc_fields, &(struct subject){.process = process, .collection = collection});
    json_add_explanation(&line, &collection->explanation, collection_promoted_in_pause(collection));
    return json_writer_write(&line, lines->out);
}

static int write_ongoing(void *context, const struct process_result *process,
                         const struct ongoing_pause *pause)
{
    const struct lines *lines = context;
    struct json_object *line = json_process_line("ongoing_pause", process->pid);

    json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, pause->begin_ns)).text);
    json_put_count(line, "elapsed_ns", pause->elapsed_ns);
    json_put_text(line, "phase", name_of(&pause_phase_names, pause->phase));
    json_put_explanation(line, &pause->explanation);
    return json_write(lines->out, line);
}

static void write_object_counts(const struct lines *lines, const struct process_result *process)
{
    const struct object_counts *object_counts = &process->object_counts;
    struct json_object *line;

    for (size_t i = 0; i < object_counts->pinned.count + object_counts->finalized.count; i++) {
        bool pinned = i < object_counts->pinned.count;
        const struct type_count *count =
            pinned ? object_counts->pinned.sorted[i]
                   : object_counts->finalized.sorted[i - object_counts->pinned.count];

        line = json_process_line(pinned ? "pinned" : "finalized", process->pid);
        json_put_text(line, "type_name", count->name);
        json_put_count(line, "count", count->count);
        if (pinned) {
            json_put_count(line, "bytes", count->bytes);
            json_put_count(line, "most_in_a_gc", count->most_in_a_gc);
        }
        json_write(lines->out, line);
    }
    for (uint32_t kind = 0; kind < HANDLE_KIND_COUNT; kind++) {
        if (!object_counts->handles_created[kind] && !object_counts->handles_destroyed[kind])
            continue;
        line = json_process_line("handles", process->pid);
        json_put_text(line, "kind", name_of(&handle_kind_names, kind));
        json_put_count(line, "created", object_counts->handles_created[kind]);
        json_put_count(line, "destroyed", object_counts->handles_destroyed[kind]);
        if (kind != HANDLE_KIND_COUNT - 1) {
            json_put(line, "least_growth",
                     json_object_new_int64(object_counts_handle_growth(object_counts, kind).least));
            json_put(line, "most_growth",
                     json_object_new_int64(object_counts_handle_growth(object_counts, kind).most));
        }
        json_write(lines->out, line);
    }
}

static int write_summary(void *context, const struct process_result *process)
{
    const struct lines *lines = context;
    struct json_object *line = json_process_line("summary", process->pid);

    if (!process->described)
        write_process(context, process);
    write_object_counts(lines, process);
    json_write_memory_details(lines->out, process);
    if (lines->findings)
        json_write_findings(lines->out, process, lines->only_memory);
    json_put_fields(line, &process_fields, &(struct subject){.process = process});
    json_put_cause_totals(line, process);
    json_put(line, "settings", json_gc_settings(&process->settings));
    return json_write(lines->out, line);
}

struct observer lines_as_json(struct lines *lines)
{
    return (struct observer){.started = write_early_process,
                             .event = write_event,
                             .collection = write_collection,
                             .ongoing = write_ongoing,
                             .ended = write_summary,
                             .context = lines};
}
