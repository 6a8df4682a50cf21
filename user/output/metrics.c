#include "output/metrics.h"

#include <errno.h>
#include <stdlib.h>

#include "base/units.h"
#include "base/util.h"
#include "output/exposition.h"

static const struct bucket {
    uint64_t limit_ns;
    const char *text;
} buckets[] = {
    {500 * NS_PER_US, "0.0005"}, {NS_PER_MS, "0.001"},     {2500 * NS_PER_US, "0.0025"},
    {5 * NS_PER_MS, "0.005"},    {10 * NS_PER_MS, "0.01"}, {25 * NS_PER_MS, "0.025"},
    {50 * NS_PER_MS, "0.05"},    {100 * NS_PER_MS, "0.1"}, {250 * NS_PER_MS, "0.25"},
    {500 * NS_PER_MS, "0.5"},    {NS_PER_S, "1"},          {2500 * NS_PER_MS, "2.5"},
    {10 * NS_PER_S, "10"},       {UINT64_MAX, "+Inf"},
};

/* What the analysis's totals lack. */
struct meter {
    const struct process *process;
    char *labels;
    char *description; /* more labels */
    uint64_t pauses[GEN2 + 1][ARRAY_SIZE(buckets)];
    uint64_t pause_began_ns; /* on the monotonic clock, which unlike the time of day never jumps */
    uint32_t first_number;
    /* After the last GC that said. */
    uint64_t heap_bytes[GENERATION_COUNT];
    uint64_t free_bytes[GENERATION_COUNT];
};

static char *labels_of(const struct process *process, bool all)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    label_write(out, "pid", COUNT_TEXT(process->pid));
    label_write(out, "process", process_label(process).text);
    label_write(out, "container", process_container_label(process).text);
    label_write(out, "pod", process->pod);
    label_write(out, "namespace", process->namespace);
    if (all) {
        label_write(out, "container_id", process->container);
        label_write(out, "runtime", process->runtime_version);
        label_write(out, "gc_mode", name_of(&gc_mode_names, process->mode));
    }
    fclose(out);
    return text;
}

static int take_start(void *context, const struct process *process)
{
    struct meter *meter = map_get(&((struct metrics *)context)->meters, process->pid, sizeof(*meter));

    if (!meter)
        return -ENOMEM;
    meter->process = process;
    meter->labels = labels_of(process, false);
    meter->description = labels_of(process, true);
    return meter->labels && meter->description ? 0 : -ENOMEM;
}

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct metrics *metrics = context;
    struct payload payload = event->payload;
    struct meter *meter;

    if (event->type->key == EVENT_Lost)
        metrics->events_lost += clr_read_Lost(&payload).Count;
    if (event->type->key == EVENT_GCStart &&
        !(meter = map_find(&metrics->meters, process->pid))->first_number)
        meter->first_number = clr_read_GCStart(&payload).Count;
    return 0;
}

static int take_collection(void *context, const struct process *process, const struct collection *collection)
{
    struct meter *meter = map_find(&((struct metrics *)context)->meters, process->pid);
    const struct paired_gc *gc = &collection->gc;

    for (size_t i = 0; i < ARRAY_SIZE(buckets); i++)
        meter->pauses[gc->generation][i] += gc->pause_ns <= buckets[i].limit_ns;
    memcpy(meter->heap_bytes, gc->after_bytes, sizeof(meter->heap_bytes));
    for (int generation = 0; generation < GENERATION_COUNT && collection_has_history(collection);
         generation++)
        meter->free_bytes[generation] = collection->generations[generation].free_after_bytes;
    return 0;
}

static int take_ongoing(void *context, const struct process *process, const struct ongoing_pause *pause)
{
    struct meter *meter = map_find(&((struct metrics *)context)->meters, process->pid);

    meter->pause_began_ns = saturating_sub(monotonic_ns(), pause->elapsed_ns);
    return 0;
}

static void release(void *meter)
{
    free(((struct meter *)meter)->labels);
    free(((struct meter *)meter)->description);
}

static int take_end(void *context, const struct process *process)
{
    struct metrics *metrics = context;
    struct meter *meter = map_find(&metrics->meters, process->pid);

    metrics->oom_kills += process->oom_killed;
    release(meter);
    map_remove(&metrics->meters, meter);
    return 0;
}

struct observer metrics_observer(struct metrics *metrics)
{
    return (struct observer){.started = take_start,
                             .event = take_event,
                             .collection = take_collection,
                             .ongoing = take_ongoing,
                             .ended = take_end,
                             .context = metrics};
}

/* Begins a family, and runs the statement that follows for each `meter`. */
#define FAMILY(name, type, help)                  \
    family = family_begin(out, name, type, help); \
    map_for_each (&metrics->meters, meter)

static void write_value(const struct family *family, const struct meter *meter, uint64_t value)
{
    family_sample(family, "", meter->labels, value, NULL);
}

static void write_each(const struct family *family, const struct meter *meter, const char *label,
                       const struct enum_names *names, const uint64_t *values, size_t count)
{
    for (uint32_t i = 0; i < count; i++)
        family_sample(family, "", meter->labels, values[i], label, name_of(names, i), NULL);
}

static void write_reasons(const struct family *family, const struct meter *meter)
{
    const struct statistic *by_reason = meter->process->profile.pause_ns_by_reason;

    /* The common ones are there from the start, so that a rate sees their first GC. */
    for (uint32_t reason = 0; reason < REASON_KINDS; reason++)
        if (by_reason[reason].count || reason == REASON_ALLOC_SMALL || reason == REASON_ALLOC_LARGE ||
            reason == REASON_INDUCED)
            family_sample(family, "", meter->labels, by_reason[reason].count, "reason", reason_name(reason),
                          NULL);
}

static void write_histograms(const struct family *family, const struct meter *meter)
{
    for (uint32_t index = GEN0; index <= GEN2; index++) {
        const char *generation = name_of(&generation_names, index);

        for (size_t i = 0; i < ARRAY_SIZE(buckets); i++)
            family_sample(family, "_bucket", meter->labels, meter->pauses[index][i], "generation", generation,
                          "le", buckets[i].text, NULL);
        family_sample(family, "_sum", meter->labels, meter->process->profile.generations[index].pause_ns.sum,
                      "generation", generation, NULL);
        family_sample(family, "_count", meter->labels, meter->process->totals.by_generation[index],
                      "generation", generation, NULL);
    }
}

/* As the runtime counts it: until it begins to restart the threads. */
static uint64_t stopped_ns(const struct gc_totals *totals)
{
    return saturating_sub(totals->pause_ns + totals->setup_ns, totals->restart_ns);
}

static uint64_t promoted_bytes(const struct gc_profile *profile)
{
    return profile->generations[GEN0].promoted_bytes + profile->generations[GEN1].promoted_bytes +
           profile->generations[GEN2].promoted_bytes;
}

static uint64_t open_pause_ns(const struct meter *meter)
{
    return meter->process->open_pause.begin_ns ? monotonic_ns() - meter->pause_began_ns : 0;
}

static void write_collections(const struct metrics *metrics, FILE *out)
{
    const struct meter *meter;
    struct family family;

    FAMILY ("gctrace_gc_collections_total", "counter", "GCs, by the oldest generation that they collected.")
        write_each(&family, meter, "generation", &generation_names, meter->process->totals.by_generation,
                   GEN2 + 1);
    FAMILY ("gctrace_gc_unseen_collections_total", "counter",
            "GCs that ran before the trace, or whose events were lost.")
        write_value(&family, meter,
                    saturating_sub(meter->first_number, 1) + process_unseen_gcs(meter->process));
    FAMILY ("gctrace_gc_reason_collections_total", "counter", "GCs, by what triggered them.")
        write_reasons(&family, meter);
    FAMILY ("gctrace_gc_pause_seconds", "histogram", "How long each GC paused the process, with the restart.")
        write_histograms(&family, meter);
    FAMILY ("gctrace_gc_pause_time_seconds_total", "counter",
            "Time paused, as GC.GetTotalPauseDuration counts it.")
        write_value(&family, meter, stopped_ns(&meter->process->totals));
    FAMILY ("gctrace_gc_current_pause_seconds", "gauge",
            "How long the present pause has lasted, if that is over a second.")
        write_value(&family, meter, open_pause_ns(meter));
    FAMILY ("gctrace_gc_pause_cause_seconds_total", "counter",
            "The pauses of GCs, by why each was as long as it was.")
        write_each(&family, meter, "cause", &cause_names, meter->process->causes.pause_ns,
                   process_wants_evidence(meter->process) ? CAUSE_COUNT : 0);
}

static void write_sizes(const struct metrics *metrics, FILE *out)
{
    const struct meter *meter;
    struct family family;

    FAMILY ("gctrace_gc_heap_allocated_bytes_total", "counter", "Bytes allocated, up to the last GC.")
        write_value(&family, meter, meter->process->coverage.between_gcs.bytes);
    FAMILY ("gctrace_gc_heap_promoted_bytes_total", "counter",
            "Bytes that survived a GC, summed over the GCs.")
        write_value(&family, meter, promoted_bytes(&meter->process->profile));
    FAMILY ("gctrace_gc_last_collection_heap_size_bytes", "gauge",
            "The heap after the last GC, with its free space.")
        write_each(&family, meter, "generation", &generation_names, meter->heap_bytes,
                   meter->process->totals.count ? GENERATION_COUNT : 0);
    FAMILY ("gctrace_gc_last_collection_heap_fragmentation_size_bytes", "gauge",
            "Free space in the heap after the last GC.")
        write_each(&family, meter, "generation", &generation_names, meter->free_bytes,
                   meter->process->totals.count ? GENERATION_COUNT : 0);
    FAMILY ("gctrace_gc_last_collection_memory_committed_size_bytes", "gauge",
            "Memory that the GC had committed after the last GC.")
        if (meter->process->profile.last_committed_bytes)
            write_value(&family, meter, meter->process->profile.last_committed_bytes);
}

void metrics_write(const struct metrics *metrics, FILE *out)
{
    const struct meter *meter;
    struct family family;

    FAMILY ("gctrace_process_info", "gauge", "A process that is traced.")
        family_sample(&family, "", meter->description, 1, NULL);
    write_collections(metrics, out);
    write_sizes(metrics, out);
    FAMILY ("gctrace_events_total", "counter", "Events that were delivered.")
        write_value(&family, meter, meter->process->events);
    FAMILY ("gctrace_events_lost_total", "counter", "Events that were lost.")
        write_value(&family, meter, meter->process->lost);
}

void metrics_free(struct metrics *metrics)
{
    map_clear(&metrics->meters, release);
}
