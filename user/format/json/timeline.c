#include "format/json/timeline.h"

#include "base/scope.h"
#include "base/stream.h"
#include "base/units.h"
#include "base/util.h"
#include "format/json/json_causes.h"

/* Tracks are threads to a viewer, which takes equal thread ids in two processes for one thread. */
enum track {
    TRACK_PAUSES,
    TRACK_BLOCKING,
    TRACK_BACKGROUND,
    TRACK_CAUSES,
    TRACK_WORST,
    TRACK_COUNT,
};
#define FIRST_TRACK_ID 10000000

static struct json_object *item(const struct process_result *process, const char *phase, const char *name,
                                enum track track)
{
    struct json_object *object = json_object_new_object();

    json_put_text(object, "ph", phase);
    json_put_text(object, "name", name);
    json_put_count(object, "pid", process->pid);
    json_put_count(object, "tid", FIRST_TRACK_ID + (uint64_t)process->pid * TRACK_COUNT + track);
    return object;
}

static int emit(struct timeline *timeline, struct json_object *object, struct json_object *arguments)
{
    if (arguments)
        json_put(object, "args", arguments);
    if (timeline->has_events)
        putc(',', timeline->out);
    timeline->has_events = true;
    return json_write(timeline->out, object);
}

static void put_time(struct json_object *object, const char *key, uint64_t time_ns)
{
    json_put_real(object, key, (double)time_ns / NS_PER_US);
}

static struct json_object *slice(const struct timeline *timeline, const struct process_result *process,
                                 enum track track, const char *name, uint64_t from_ns, uint64_t to_ns)
{
    struct json_object *object = item(process, "X", name, track);

    put_time(object, "ts", saturating_sub(from_ns, timeline->start_ns));
    put_time(object, "dur", saturating_sub(to_ns, from_ns));
    return object;
}

static int note_start(void *context, const struct process_result *process)
{
    struct timeline *timeline = context;

    if (!timeline->start_ns)
        timeline->start_ns = process->first_ns;
    return 0;
}

static void write_cause(struct timeline *timeline, const struct process_result *process,
                        const struct paired_pause *pause, const struct explanation *explanation)
{
    struct json_object *arguments = json_object_new_object();
    struct json_object *totals = json_object_new_object();
    struct json_object *counter = item(process, "C", "pause ms by cause", TRACK_CAUSES);

    json_put_explanation(arguments, explanation);
    emit(timeline,
         slice(timeline, process, TRACK_CAUSES, name_of(&cause_names, explanation->cause), pause->begin_ns,
               pause->end_ns),
         arguments);
    put_time(counter, "ts", saturating_sub(pause->end_ns, timeline->start_ns));
    for (uint32_t cause = 0; cause < CAUSE_COUNT; cause++)
        json_put_real(totals, name_of(&cause_names, cause),
                      (double)process->totals.causes.pause_ns[cause] / NS_PER_MS);
    emit(timeline, counter, totals);
}

static void write_worst(struct timeline *timeline, const struct process_result *process,
                        const struct worst_pause *worst)
{
    struct json_object *arguments = json_object_new_object();
    struct json_object *mark;
    char name[96];

    snprintf(name, sizeof(name), "%s %s", show_duration(worst->pause_ns).text,
             name_of(&cause_names, worst->cause));
    mark = item(process, "i", name, TRACK_WORST);
    put_time(mark, "ts", saturating_sub(worst->time_ns, timeline->start_ns));
    json_put_count(arguments, "gc", worst->number);
    json_put_text(arguments, "evidence", worst->words);
    emit(timeline, mark, arguments);
}

static int write_pause(void *context, const struct process_result *process, const struct paired_pause *pause,
                       const struct explanation *explanation)
{
    struct timeline *timeline = context;
    struct json_object *arguments = json_object_new_object();

    if (explanation->given)
        write_cause(timeline, process, pause, explanation);
    json_put_count(arguments, "gc", pause->number);
    emit(timeline, slice(timeline, process, TRACK_PAUSES, "pause", pause->begin_ns, pause->end_ns),
         arguments);
    emit(timeline, slice(timeline, process, TRACK_PAUSES, "suspend", pause->begin_ns, pause->suspended_ns),
         NULL);
    return emit(timeline,
                slice(timeline, process, TRACK_PAUSES, "restart", pause->restarting_ns, pause->end_ns), NULL);
}

static int write_collection(void *context, const struct process_result *process,
                            const struct collection *collection)
{
    struct timeline *timeline = context;
    const struct paired_gc *gc = &collection->gc;
    struct json_object *details = json_object_new_object();
    struct json_object *counter = item(process, "C", "heap bytes", TRACK_BLOCKING);
    struct json_object *sizes = json_object_new_object();
    char name[32];

    snprintf(name, sizeof(name), "gen%u %s", gc->generation, name_of(&gc_kind_names, gc->kind));
    json_put_count(details, "number", gc->number);
    json_put_text(details, "reason", reason_name(gc->reason));
    json_put_text(details, "why_this_generation", condemned_cause(condemned_cause_of(collection)).words);
    json_put_count(details, "pause_ns", gc->pause_ns);
    json_put_count(details, "promoted_bytes", sum_generations(gc->promoted_bytes));
    emit(timeline,
         slice(timeline, process, gc->kind == GC_BACKGROUND ? TRACK_BACKGROUND : TRACK_BLOCKING, name,
               gc->start_ns, gc->end_ns),
         details);
    if (gc->kind == GC_BACKGROUND && collection->sweep.time_ns) {
        emit(timeline,
             slice(timeline, process, TRACK_BACKGROUND, "mark", collection->marking_ns,
                   collection->final_pause_ns),
             NULL);
        emit(timeline,
             slice(timeline, process, TRACK_BACKGROUND, "sweep", collection->sweep.time_ns, gc->end_ns),
             NULL);
    }
    put_time(counter, "ts", saturating_sub(gc->end_ns, timeline->start_ns));
    for (enum generation generation = GEN0; generation < GENERATION_COUNT; generation++)
        json_put_count(sizes, name_of(&generation_names, generation), gc->after_bytes[generation]);
    return emit(timeline, counter, sizes);
}

static int write_name(struct timeline *timeline, struct json_object *object, const char *name)
{
    struct json_object *arguments = json_object_new_object();

    json_put_text(arguments, "name", name);
    return emit(timeline, object, arguments);
}

static int write_end(void *context, const struct process_result *process)
{
    static const char *const tracks[TRACK_COUNT] = {"Pauses", "Blocking GCs", "Background GCs", "Causes",
                                                    "Worst pauses"};
    SCOPED_MEMORY char *name = NULL;

    if (!process->gc_events)
        return 0;
    if (asprintf(&name, "%s%s", process_is_complete(process) ? "" : "(incomplete trace) ",
                 process->description.command ? process->description.command : ".NET") < 0) {
        name = NULL;
        return -ENOMEM;
    }
    for (size_t i = 0; i < process->worst_pauses.count; i++)
        write_worst(context, process, &process->worst_pauses.items[i]);
    for (enum track track = 0; track < (process_wants_evidence(process) ? TRACK_COUNT : TRACK_CAUSES);
         track++)
        write_name(context, item(process, "M", "thread_name", track), tracks[track]);
    return write_name(context, item(process, "M", "process_name", TRACK_PAUSES), name);
}

struct observer timeline_begin(struct timeline *timeline, FILE *out)
{
    *timeline = (struct timeline){.out = out};
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n", out);
    return (struct observer){.started = note_start,
                             .pause = write_pause,
                             .collection = write_collection,
                             .ended = write_end,
                             .context = timeline};
}

int timeline_end(struct timeline *timeline)
{
    fputs("]}\n", timeline->out);
    return stream_result(timeline->out);
}
