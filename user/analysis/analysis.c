#include "analysis/analysis.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#include "analysis/allocation_total.h"
#include "analysis/process_events.h"
#include "base/util.h"

/* Runtimes in one process, as a Windows trace can have. The collections of any more are left out. */
#define MAX_INSTANCES 8

struct tracked_process {
    struct analysis *analysis;
    bool started;
    struct process_result *process;
    struct process_events events;
    struct collections *instances[MAX_INSTANCES];
    struct allocations allocations;
};

#define NOTIFY(tracked, callback, ...)                                                                 \
    ({                                                                                                 \
        int notify_result = 0;                                                                         \
        for (const struct observer *each = (tracked)->analysis->observers; each && !notify_result;     \
             each = each->next)                                                                        \
            notify_result =                                                                            \
                each->callback ? each->callback(each->context, (tracked)->process, ##__VA_ARGS__) : 0; \
        notify_result;                                                                                 \
    })

void analysis_observe(struct analysis *analysis, struct observer *observer)
{
    LL_APPEND(analysis->observers, observer);
}

static void release(void *value)
{
    struct tracked_process *tracked = value;

    for (int i = 0; i < MAX_INSTANCES && tracked->instances[i]; i++) {
        attribution_free(&tracked->instances[i]->attribution);
        free(tracked->instances[i]);
    }
    allocations_free(&tracked->allocations);
    process_events_free(&tracked->events);
    if (tracked->process)
        process_result_free(tracked->process);
}

static struct tracked_process *track(struct analysis *analysis, uint32_t pid)
{
    struct tracked_process *tracked = map_get(&analysis->processes, pid, sizeof(*tracked));

    if (!tracked || tracked->process)
        return tracked;
    tracked->process = calloc(1, sizeof(*tracked->process));
    if (!tracked->process)
        return NULL;
    if (!analysis->keeps_little && !(tracked->process->pauses = calloc(1, sizeof(struct histogram))))
        return NULL;
    tracked->analysis = analysis;
    tracked->process->pid = pid;
    tracked->process->gcs = (struct gc_log){.least_pause_ns = analysis->least_logged_pause_ns,
                                            .keeps_words = analysis->logs_words};
    allocations_begin(&tracked->allocations, &tracked->process->allocations, &analysis->profile);
    analysis->processes_seen++;
    return tracked;
}

static int take_collection(void *context, const struct collection *collection)
{
    struct tracked_process *tracked = context;
    struct analysis *analysis = tracked->analysis;
    int result = 0;

    gc_totals_add(&tracked->process->totals, collection);
    if (tracked->process->pauses)
        histogram_add(tracked->process->pauses, collection->gc.pause_ns);
    if (analysis->logs_gcs)
        result = gc_log_add(&tracked->process->gcs, collection);
    analysis->log_failed |= result != 0;
    return result ?: worst_pauses_rank(&tracked->process->worst_pauses, collection) ?: NOTIFY(tracked, collection, collection);
}

static int take_pause(void *context, const struct paired_pause *pause, const struct explanation *explanation)
{
    struct tracked_process *tracked = context;

    if (pause->end_ns >= tracked->process->open_pause.begin_ns)
        tracked->process->open_pause.begin_ns = 0;
    coverage_note_pause(&tracked->process->coverage, pause);
    if (!pause->number) {
        tracked->process->other_pauses++;
        tracked->process->other_pause_ns += saturating_sub(pause->end_ns, pause->begin_ns);
    }
    return NOTIFY(tracked, pause, pause, explanation);
}

static int take_ongoing(struct tracked_process *tracked, const struct event *event)
{
    struct clr_PauseEvidence record = FIELDS_OF(PauseEvidence, event);
    struct open_pause *open = &tracked->process->open_pause;
    struct ongoing_pause pause = {
        record.BeganUnixNs, record.SuspendNs + record.CollectNs + record.RestartNs, record.Phase, {0}};
    __attribute__((cleanup(evidence_clear))) struct evidence evidence = {0};
    int result = evidence_add(&evidence, event->pid, &record, &(struct evidence_times){0}, PHASE_RESTARTING);

    pause.explanation = explain((struct pause_lengths){pause.elapsed_ns, record.SuspendNs, record.RestartNs},
                                &evidence, tracked->process->description.missing_evidence);
    free(open->words);
    *open = (struct open_pause){pause.begin_ns, pause.elapsed_ns, pause.explanation.cause,
                                explanation_words(&pause.explanation, UINT64_MAX)};
    return result || !open->words ? -ENOMEM : NOTIFY(tracked, ongoing, &pause);
}

static struct collections *add_instance(const struct process_result *process, uint16_t instance)
{
    struct collections *collections = calloc(1, sizeof(*collections));

    if (!collections)
        return NULL;
    collections->instance = instance;
    collections->meter.runtime_major = process_runtime_major(process);
    if (process->coverage.saw_start)
        allocation_meter_start(&collections->meter, process->first_ns);
    return collections;
}

static void copy_sample_check(struct tracked_process *tracked)
{
    tracked->process->has_sample_check = tracked->instances[0] && !tracked->instances[1];
    if (tracked->process->has_sample_check)
        tracked->process->sample_check = tracked->instances[0]->meter.check;
}

static int collect(struct tracked_process *tracked, uint16_t instance, const struct event *event)
{
    struct process_result *process = tracked->process;
    struct collections **instances = tracked->instances;
    struct collections *runtime;
    uint64_t skipped;
    int index = 0;
    int result;

    process->gc_events++;
    while (index < MAX_INSTANCES && instances[index] && instances[index]->instance != instance)
        index++;
    if (index == MAX_INSTANCES) {
        process->lost++;
        tracked->analysis->events_lost++;
        return 0;
    }
    runtime = instances[index] = instances[index] ?: add_instance(process, instance);
    if (!runtime)
        return -ENOMEM;
    runtime->attribution.wanted = process_wants_evidence(process);
    runtime->attribution.missing = process->description.missing_evidence;
    runtime->samples = process->coverage.samples;
    runtime->counted = process->coverage.counted;
    runtime->forced_number = tracked->events.forced_number;
    skipped = runtime->skipped;
    result =
        collections_take(runtime, event, &(struct collection_sink){take_collection, take_pause, tracked});
    process->unseen_gcs += runtime->skipped - skipped;
    copy_sample_check(tracked);
    if (runtime->skipped != skipped)
        coverage_note_unseen_gcs(&process->coverage, runtime->blocking.start.time_ns);
    return result;
}

static bool is_blind(const struct process_result *process)
{
    return process->coverage.gc_events.since_ns != 0;
}

static int interrupt(struct tracked_process *tracked)
{
    struct collections **instances = tracked->instances;
    int result = 0;

    for (int i = 0; i < MAX_INSTANCES && instances[i] && !result; i++)
        result = collections_interrupt(instances[i],
                                       &(struct collection_sink){take_collection, take_pause, tracked});
    copy_sample_check(tracked);
    return result;
}

static int end_process(struct tracked_process *tracked)
{
    struct analysis *analysis = tracked->analysis;
    struct process_result *process = tracked->process;
    int result = interrupt(tracked) ?: object_counts_finish(&process->object_counts);

    analysis->oom_kills += process->oom_killed;
    if (!result && analysis->profiles_allocations)
        result = allocations_finish(&tracked->allocations, process_sample_scale(process), process->last_ns);
    result = result ?: NOTIFY(tracked, ended);
    if (!result && analysis->results.take) {
        tracked->process = NULL;
        result = analysis->results.take(analysis->results.context, process);
    }
    release(tracked);
    map_remove(&analysis->processes, tracked);
    return result;
}

static int take_sample(struct tracked_process *tracked, const struct event *event)
{
    struct allocation_sample sample = allocation_sample_read(event->type->key, &event->payload);

    coverage_note_sample(&tracked->process->coverage, event->type->key, &sample);
    return tracked->analysis->profiles_allocations
               ? allocations_take_sample(&tracked->allocations, event, &sample)
               : 0;
}

static int take_own_event(struct tracked_process *tracked, const struct event *event)
{
    struct process_result *process = tracked->process;
    int result = event->type->key == EVENT_ClockStep ? wall_clock_take(&process->wall_clock, event) : 0;

    if (event->type->key == EVENT_Lost)
        tracked->analysis->events_lost += FIELDS_OF(Lost, event).Count;
    result = result
                 ?: memory_log_take(&process->memory, event,
                                    tracked->analysis->keeps_little ? FEW_MEMORY_POINTS : MEMORY_POINTS);
    /* Where the runtime's events come late, a sample stands among them at the time of the last. */
    if (event->type->key == EVENT_Memory)
        process->last_ns = max_u64(process->last_ns, process->memory.sample.taken_ns);
    return result;
}

static int take_other_event(struct tracked_process *tracked, const struct event *event)
{
    int result = event_provider(event->type) == PROVIDER_GCTRACE ? take_own_event(tracked, event) : 0;

    coverage_note(&tracked->process->coverage, event);
    if (!result && tracked->analysis->counts_objects)
        result = object_counts_take(&tracked->process->object_counts, event);
    if (!result && tracked->analysis->profiles_allocations)
        result = allocations_take(&tracked->allocations, event);
    return result;
}

static int take_event(void *context, const struct event *event)
{
    struct tracked_process *tracked = track(context, event->pid);
    struct collections *runtime;
    uint16_t instance;
    int result;

    if (!tracked)
        return -ENOMEM;
    process_events_take(&tracked->events, tracked->process, event);
    result = is_allocation_sample(event->type->key) ? take_sample(tracked, event)
                                                    : take_other_event(tracked, event);
    if (!result && !tracked->started)
        result = NOTIFY(tracked, started);
    tracked->started = true;
    if (!result)
        result = NOTIFY(tracked, event, event);
    if (result)
        return result;
    if (event->type->key == EVENT_End)
        return end_process(tracked);
    if (event->type->key == EVENT_RuntimeState && is_blind(tracked->process)) {
        tracked->process->open_pause.begin_ns = 0;
        return interrupt(tracked);
    }
    if (event->type->key == EVENT_PauseOngoing)
        return is_blind(tracked->process) ? 0 : take_ongoing(tracked, event);
    /* A process that gctrace traces has one runtime. */
    if (event->type->key == EVENT_PauseEvidence && (runtime = tracked->instances[0]))
        return attribution_take(&runtime->attribution, &runtime->pairing, event);
    return collections_want(event, &instance) ? collect(tracked, instance, event) : 0;
}

struct event_sink analysis_sink(struct analysis *analysis)
{
    return (struct event_sink){take_event, analysis};
}

int analysis_tick(struct analysis *analysis)
{
    int result = 0;

    for (const struct observer *each = analysis->observers; each && !result; each = each->next)
        result = each->tick ? each->tick(each->context) : 0;
    return result;
}

void analysis_free(struct analysis *analysis)
{
    map_clear(&analysis->processes, release);
}
