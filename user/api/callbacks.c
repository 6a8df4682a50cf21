/* Puts what the analysis finds into the public structs, for the caller's callbacks. */
#include "api/handle.h"
#include "base/scope.h"
#include "view/payload.h"

static struct gctrace_target target_of(const struct process_result *process, bool ended)
{
    return (struct gctrace_target){
        .pid = (int)process->pid,
        .command = process->description.command,
        .runtime = process->description.runtime_version,
        .container = process->description.container,
        .container_name = process->description.container_name,
        .pod = process->description.pod,
        .pod_namespace = process->description.namespace,
        .gcs = process->totals.count,
        .events = process->events,
        .lost_events = process->lost,
        .complete = ended && process_is_complete(process),
        .oom_killed = process->oom_killed,
    };
}

static int tell_start(void *context, const struct process_result *process)
{
    const struct gctrace_options *given = &((struct gctrace *)context)->given;
    struct gctrace_target target = target_of(process, false);

    if (given->on_start)
        given->on_start(given->context, &target);
    return 0;
}

static int tell_end(void *context, const struct process_result *process)
{
    const struct gctrace_options *given = &((struct gctrace *)context)->given;
    struct gctrace_target target = target_of(process, true);

    if (given->on_end)
        given->on_end(given->context, &target);
    return 0;
}

static int tell_gc(void *context, const struct process_result *process, const struct collection *collection)
{
    const struct gctrace_options *given = &((struct gctrace *)context)->given;
    const struct paired_gc *gc = &collection->gc;
    bool explained = given->on_gc && collection->explanation.given;
    SCOPED_MEMORY char *words = explained ? collection_cause_words(collection) : NULL;
    struct gctrace_target target = target_of(process, false);
    struct gctrace_gc told = {
        .time_ns = wall_clock_at(&process->wall_clock, gc->time_ns),
        .number = gc->number,
        .generation = gc->generation,
        .kind = name_of(&gc_kind_names, gc->kind),
        .reason = reason_name(gc->reason),
        .pause_ns = gc->pause_ns,
        .suspend_ns = gc->suspend_ns,
        .restart_ns = gc->restart_ns,
        .before_bytes = collection_has_history(collection) ? collection->before_bytes : 0,
        .after_bytes = sum_generations(gc->after_bytes),
        .promoted_bytes = sum_generations(gc->promoted_bytes),
        .cause = explained ? name_of(&cause_names, collection->explanation.cause) : NULL,
        .evidence = words,
    };

    if (explained && !words)
        return -ENOMEM;
    if (given->on_gc)
        given->on_gc(given->context, &target, &told);
    return 0;
}

static void tell_memory(const struct gctrace_options *given, const struct process_result *process)
{
    const struct memory_sample *sample = &process->memory.sample;
    const struct account *account = &process->memory.account;
    struct gctrace_target target = target_of(process, false);
    struct gctrace_part parts[PART_COUNT];
    struct gctrace_memory told = {.time_ns = wall_clock_at(&process->wall_clock, sample->taken_ns),
                                  .resident_bytes = account->total.resident_bytes,
                                  .swapped_bytes = account->total.swapped_bytes,
                                  .limit_bytes = sample->container.limit_bytes,
                                  .working_set_bytes = sample->container.working_set_bytes,
                                  .gc_limit_bytes = sample->gc.limit_bytes,
                                  .parts = parts};

    for (enum part part = 0; part < PART_COUNT; part++)
        if (account_knows(account, part))
            parts[told.part_count++] =
                (struct gctrace_part){name_of(&part_names, part), account->parts[part].resident_bytes,
                                      account->parts[part].swapped_bytes};
    given->on_memory(given->context, &target, &told);
}

static int tell_event(void *context, const struct process_result *process, const struct event *event)
{
    struct gctrace *trace = context;
    const struct gctrace_options *given = &trace->given;
    const struct event_type *type = event->type;
    struct gctrace_target target = target_of(process, false);
    struct payload payload = event->payload;

    if (type->key == EVENT_Lost && given->on_loss)
        given->on_loss(given->context, &target, clr_read_Lost(&payload).Count);
    if (type->key == EVENT_Memory && given->on_memory)
        tell_memory(given, process);
    if (!given->on_event || event_provider(type) == PROVIDER_GCTRACE)
        return 0;
    trace->event = event;
    given->on_event(given->context, &target,
                    &(struct gctrace_event){wall_clock_at(&process->wall_clock, event->time_ns), event->tid,
                                            type->provider_name, type->name, type->id, type->version,
                                            type->level, type->keywords, payload.bytes.at,
                                            payload.bytes.left});
    json_object_put(trace->fields);
    trace->fields = NULL;
    trace->event = NULL;
    return 0;
}

const char *gctrace_event_fields(struct gctrace *trace)
{
    if (trace->event && !trace->fields)
        trace->fields = payload_decode(trace->event, FIELDS_AS_NUMBERS);
    return trace->fields ? json_text(trace->fields) : NULL;
}

struct observer callbacks_observer(struct gctrace *trace)
{
    return (struct observer){.started = tell_start,
                             .event = tell_event,
                             .collection = tell_gc,
                             .ended = tell_end,
                             .context = trace};
}
