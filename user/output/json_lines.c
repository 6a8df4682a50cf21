/* The JSON form of lines.h. Its fields are a public interface, described in docs/json.md. */
#include "analysis/findings.h"
#include "base/units.h"
#include "base/util.h"
#include "output/causes_json.h"
#include "output/lines.h"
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

static int write_process(void *context, const struct process *process)
{
    const struct lines *lines = context;
    const struct description description = {.command = process->command,
                                            .runtime_version = process->runtime_version,
                                            .container = process->container,
                                            .container_name = process->container_name,
                                            .pod = process->pod,
                                            .namespace = process->namespace};
    struct json_object *line = json_description(process->pid, &description, NULL);

    json_put_text(line, "gc_mode", name_of(&gc_mode_names, process->mode));
    json_put_known(line, "server_heaps", process->server_heaps, process->server_heaps);
    json_put(line, "missing_evidence", json_missing_evidence(process));
    return json_write(lines->out, line);
}

/* Another tool's file says what its process is only at the end. */
static int write_early_process(void *context, const struct process *process)
{
    return process->described ? write_process(context, process) : 0;
}

static int write_loss(const struct lines *lines, const struct process *process, const struct event *event)
{
    struct payload payload = event->payload;
    struct json_object *line = json_process_line("lost", process->pid);

    json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, event->time_ns)).text);
    json_put_count(line, "count", clr_read_Lost(&payload).Count);
    return json_write(lines->out, line);
}

static int write_event(void *context, const struct process *process, const struct event *event)
{
    const struct lines *lines = context;
    const struct event_type *type = event->type;
    struct json_object *line;

    if (type->key == EVENT_Lost)
        return write_loss(lines, process, event);
    if (!lines->events || event_provider(type) == PROVIDER_GCTRACE)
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

static struct json_object *json_generations(const struct collection *collection)
{
    struct json_object *generations = json_object_new_object();
    bool has_history = collection_has_history(collection);

    for (enum generation index = GEN0; index < GENERATION_COUNT; index++) {
        struct json_object *generation = json_object_new_object();
        int64_t survival = collection_survival_percent(collection, index);

        json_put_known(generation, "before_bytes", has_history, collection->generations[index].before_bytes);
        json_put_count(generation, "after_bytes", collection->gc.after_bytes[index]);
        json_put_count(generation, "promoted_bytes", collection->gc.promoted_bytes[index]);
        json_put_known(generation, "free_bytes", has_history,
                       collection->generations[index].free_after_bytes);
        json_put_known(generation, "survival_percent", survival >= 0, (uint64_t)survival);
        json_put(generations, name_of(&generation_names, index), generation);
    }
    return generations;
}

static struct json_object *json_roots(const struct collection *collection)
{
    struct json_object *roots = json_object_new_object();

    for (uint32_t index = 0; index < MARK_ROOT_COUNT; index++) {
        const struct root_marking *marking = &collection->roots[index];
        struct json_object *root =
            marking->duration_ns || marking->promoted_bytes ? json_object_new_object() : NULL;

        if (root) {
            json_put_count(root, "mark_ns", marking->duration_ns);
            json_put_count(root, "promoted_bytes", marking->promoted_bytes);
            json_put(roots, name_of(&mark_root_names, index), root);
        }
    }
    return roots;
}

static void put_details(struct json_object *line, const struct collection *collection)
{
    const struct paired_gc *gc = &collection->gc;

    json_put_text(line, "condemned", condemned_cause(condemned_cause_of(collection)).name);
    json_put_flag(line, "compacting", collection->mechanisms & MECHANISM_COMPACTION);
    json_put_known(line, "peak_bytes", collection_has_history(collection), collection->peak_bytes);
    json_put_known(line, "committed_bytes", collection->committed_bytes, collection->committed_bytes);
    json_put_known(line, "memory_load_percent", collection->heaps, collection->memory_load_percent);
    json_put_count(line, "pinned_objects", gc->pinned_objects);
    json_put_count(line, "handles", gc->handles);
    json_put_count(line, "sync_blocks", gc->sync_blocks);
    json_put_count(line, "finalizable_objects", gc->finalizable_objects);
    json_put_count(line, "finalizable_bytes", gc->finalizable_bytes);
    json_put_count(line, "runtime_instance", collection->instance);
    json_put(line, "generations", json_generations(collection));
    json_put(line, "roots", json_roots(collection));
}

static int write_collection(void *context, const struct process *process, const struct collection *collection)
{
    const struct lines *lines = context;
    const struct paired_gc *gc = &collection->gc;
    struct json_object *line;

    if (gc->pause_ns < lines->min_pause_ns)
        return 0;
    line = json_process_line("gc", process->pid);
    json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, gc->time_ns)).text);
    json_put_count(line, "number", gc->number);
    json_put_count(line, "generation", gc->generation);
    json_put_text(line, "kind", name_of(&gc_kind_names, gc->kind));
    json_put_text(line, "reason", reason_name(gc->reason));
    json_put_count(line, "pause_ns", gc->pause_ns);
    json_put_count(line, "suspend_ns", gc->suspend_ns);
    json_put_count(line, "restart_ns", gc->restart_ns);
    json_put_known(line, "before_bytes", collection_has_history(collection), collection->before_bytes);
    json_put_count(line, "after_bytes", sum_generations(gc->after_bytes));
    json_put_count(line, "promoted_bytes", sum_generations(gc->promoted_bytes));
    json_put_known(line, "allocated_bytes", collection->allocated.known, collection->allocated.bytes);
    json_put_count(line, "duration_ns", saturating_sub(gc->end_ns, gc->start_ns));
    json_put_count(line, "pauses", gc->pauses);
    json_put_count(line, "setup_ns", gc->setup_ns);
    json_put_known(line, "heaps", collection->heaps, collection->heaps);
    put_details(line, collection);
    json_put_explanation(line, &collection->explanation, collection_promoted_in_pause(collection));
    return json_write(lines->out, line);
}

static int write_ongoing(void *context, const struct process *process, const struct ongoing_pause *pause)
{
    const struct lines *lines = context;
    struct json_object *line = json_process_line("ongoing_pause", process->pid);

    json_put_text(line, "time", show_timestamp(wall_clock_at(&process->wall_clock, pause->begin_ns)).text);
    json_put_count(line, "elapsed_ns", pause->elapsed_ns);
    json_put_text(line, "phase", name_of(&pause_phase_names, pause->phase));
    json_put_explanation(line, &pause->explanation, UINT64_MAX);
    return json_write(lines->out, line);
}

static void write_findings(const struct lines *lines, const struct process *process)
{
    struct finding findings[MAX_FINDINGS];

    for (size_t i = 0, count = findings_of(process, findings); i < count; i++) {
        struct json_object *line = json_process_line("finding", process->pid);

        json_put_text(line, "name", findings[i].name);
        json_put_text(line, "title", findings[i].title);
        json_put_text(line, "evidence", findings[i].evidence);
        json_put_text(line, "advice", findings[i].advice);
        json_write(lines->out, line);
    }
}

static void write_object_counts(const struct lines *lines, const struct process *process)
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

static void put_allocation(struct json_object *line, struct allocation_total total)
{
    static const char *const sources[] = {[ALLOCATION_BY_GCS] = "gcs", [ALLOCATION_BY_SAMPLES] = "samples"};

    json_put_known(line, "allocated_bytes", total.source, total.bytes);
    json_put_known(line, "allocated_bytes_per_second", total.has_rate, total.bytes_per_second);
    json_put_known(line, "allocation_span_ns", total.source, total.span_ns);
    json_put_known(line, "allocation_estimated_bytes", total.source, total.estimated_bytes);
    json_put_text(line, "allocation_source", sources[total.source]);
}

static int write_summary(void *context, const struct process *process)
{
    const struct lines *lines = context;
    const struct gc_totals *totals = &process->totals;
    struct json_object *line = json_process_line("summary", process->pid);

    if (!process->described)
        write_process(context, process);
    write_object_counts(lines, process);
    if (lines->findings)
        write_findings(lines, process);
    json_put_count(line, "gcs", totals->count);
    json_put_count(line, "gen0", totals->by_generation[GEN0]);
    json_put_count(line, "gen1", totals->by_generation[GEN1]);
    json_put_count(line, "gen2", totals->by_generation[GEN2]);
    json_put_count(line, "background", totals->background);
    json_put_count(line, "unseen_gcs", process_unseen_gcs(process));
    json_put_count(line, "pause_ns", totals->pause_ns);
    json_put_count(line, "restart_ns", totals->restart_ns);
    json_put_count(line, "setup_ns", totals->setup_ns);
    json_put_count(line, "pause_p50_ns", histogram_percentile(&totals->pauses, 50));
    json_put_count(line, "pause_p99_ns", histogram_percentile(&totals->pauses, 99));
    json_put_count(line, "pause_max_ns", totals->pauses.max);
    json_put_count(line, "other_pauses", totals->other_pauses);
    json_put_count(line, "other_pause_ns", totals->other_pause_ns);
    json_put_count(line, "duration_ns", saturating_sub(process->last_ns, process->first_ns));
    json_put_count(line, "watched_ns", process_watched_ns(process));
    if (process_watched_ns(process))
        json_put_real(line, "paused_percent", process_paused_percent(process));
    else
        json_put(line, "paused_percent", NULL);
    put_allocation(line, process_allocation(process));
    json_put_count(line, "events", process->events);
    json_put_count(line, "filtered", process->filtered);
    json_put_count(line, "lost", process->lost);
    json_put_count(line, "gaps", process->gaps);
    json_put_count(line, "gap_ns", process->gaps_ns);
    json_put_text(line, "rundown",
                  process->rundowns ? name_of(&job_outcome_names, process->rundown_outcome) : NULL);
    json_put_text(line, "tail", name_of(&tail_names, process->tail));
    json_put_flag(line, "oom_killed", process->oom_killed);
    json_put_flag(line, "complete", process_is_complete(process));
    json_put_cause_totals(line, process);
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
