#include "format/prometheus/metrics.h"

#include <errno.h>
#include <stdlib.h>

#include "analysis/advice/findings.h"
#include "analysis/recent.h"
#include "base/units.h"
#include "base/util.h"
#include "format/prometheus/exposition.h"
#include "view/fields.h"

/* Findings are of the last one to two of these, so that one goes when its cause has. */
#define FINDINGS_INTERVAL_NS (300 * NS_PER_S)

/* Of one process. */
struct series {
    const struct process_result *process;
    char *labels;
    char *description;       /* more labels */
    uint64_t pause_began_ns; /* on the monotonic clock, which unlike the time of day never jumps */
    struct recent recent;
    struct {
        const struct finding_kind *kind;
        uint64_t cost;
    } findings[FINDING_KINDS]; /* as of this scrape */
    size_t finding_count;
};

static char *labels_of(const struct process_result *process, bool all)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    label_write(out, "pid", COUNT_TEXT(process->pid));
    label_write(out, "process", process_label(process).text);
    label_write(out, "container", process_container_label(process).text);
    label_write(out, "pod", process->description.pod);
    label_write(out, "namespace", process->description.namespace);
    if (all) {
        label_write(out, "container_id", process->description.container);
        label_write(out, "runtime", process->description.runtime_version);
        label_write(out, "gc_mode", name_of(&gc_mode_names, process->description.mode));
    }
    fclose(out);
    return text;
}

static int take_start(void *context, const struct process_result *process)
{
    struct series *series = map_get(&((struct metrics *)context)->series, process->pid, sizeof(*series));

    if (!series)
        return -ENOMEM;
    series->process = process;
    series->recent.interval_ns = FINDINGS_INTERVAL_NS;
    series->labels = labels_of(process, false);
    series->description = labels_of(process, true);
    return series->labels && series->description ? 0 : -ENOMEM;
}

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct series *series =
        recent_takes(event) ? map_find(&((struct metrics *)context)->series, process->pid) : NULL;

    if (series)
        recent_advance(&series->recent, process);
    return 0;
}

static int take_collection(void *context, const struct process_result *process,
                           const struct collection *collection)
{
    struct series *series = map_find(&((struct metrics *)context)->series, process->pid);

    recent_add(&series->recent, collection);
    return 0;
}

static int take_ongoing(void *context, const struct process_result *process,
                        const struct ongoing_pause *pause)
{
    struct series *series = map_find(&((struct metrics *)context)->series, process->pid);

    series->pause_began_ns = saturating_sub(monotonic_ns(), pause->elapsed_ns);
    return 0;
}

static void release(void *series)
{
    free(((struct series *)series)->labels);
    free(((struct series *)series)->description);
}

static int take_end(void *context, const struct process_result *process)
{
    struct metrics *metrics = context;
    struct series *series = map_find(&metrics->series, process->pid);

    release(series);
    map_remove(&metrics->series, series);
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

static void write_samples(const struct family *family, const struct field *field, const struct series *series)
{
    const struct subject subject = {.process = series->process};

    for (uint32_t index = 0; index < field_members(field); index++) {
        struct value value = field->get(&subject, index);

        if (value.known && field_has(field, &subject, index))
            family_sample(family, "", series->labels, value.number, field->by ? field->by->label : NULL,
                          field->by ? field->by->members.of(index) : NULL, NULL);
    }
}

static void write_fields(const struct metrics *metrics, FILE *out, const struct fields *fields,
                         bool (*applies)(const struct process_result *process))
{
    const struct series *series;
    struct family family;

    for_each_field (field, fields) {
        if (!field->metric)
            continue;
        family =
            family_begin(out, field->metric,
                         strcmp(strrchr(field->metric, '_'), "_total") ? "gauge" : "counter", field->help);
        map_for_each (&metrics->series, series)
            if (!applies || applies(series->process))
                write_samples(&family, field, series);
    }
}

static void write_histogram(const struct family *family, const struct series *series, enum generation index,
                            const struct shown limits[PAUSE_BUCKETS])
{
    const struct gc_totals *totals = &series->process->totals;
    const char *generation = name_of(&generation_names, index);
    uint64_t count = 0;

    for (int i = 0; i < PAUSE_BUCKETS; i++)
        family_sample(family, "_bucket", series->labels, count += totals->pause_buckets[index][i],
                      "generation", generation, "le", limits[i].text, NULL);
    family_sample(family, "_sum", series->labels, totals->generations[index].pause_ns.sum, "generation",
                  generation, NULL);
    family_sample(family, "_count", series->labels, count, "generation", generation, NULL);
}

static void write_histograms(const struct metrics *metrics, FILE *out)
{
    struct family family = family_begin(out, "gctrace_gc_pause_seconds", "histogram",
                                        "How long each GC paused the process, with the restart.");
    struct shown limits[PAUSE_BUCKETS] = {[PAUSE_BUCKETS - 1] = {"+Inf"}};
    const struct series *series;

    for (int i = 0; i < PAUSE_BUCKETS - 1; i++)
        snprintf(limits[i].text, sizeof(limits[i].text), "%g", (double)pause_bucket_limits_ns[i] / NS_PER_S);
    map_for_each (&metrics->series, series)
        for (enum generation generation = GEN0; generation <= GEN2; generation++)
            write_histogram(&family, series, generation, limits);
}

static bool has_memory_sample(const struct process_result *process)
{
    return process->memory.samples != 0;
}

static void find(struct series *series)
{
    struct finding findings[FINDING_KINDS];
    struct process_result view;

    recent_view(&series->recent, series->process, &view);
    series->finding_count = findings_while_watching(&view, findings);
    for (size_t i = 0; i < series->finding_count; i++) {
        series->findings[i].kind = findings[i].kind;
        series->findings[i].cost = findings[i].cost;
    }
}

static void write_costs(const struct metrics *metrics, struct family family, enum rank rank)
{
    const struct series *series;

    map_for_each (&metrics->series, series)
        for (size_t i = 0; i < series->finding_count; i++)
            if (series->findings[i].kind->rank == rank)
                family_sample(&family, "", series->labels, series->findings[i].cost, "finding",
                              series->findings[i].kind->name, NULL);
}

static void write_findings(const struct metrics *metrics, FILE *out)
{
    struct family family =
        family_begin(out, "gctrace_finding", "gauge", "A finding of the last five to ten minutes.");
    struct series *series;

    map_for_each (&metrics->series, series) {
        find(series);
        for (size_t i = 0; i < series->finding_count; i++)
            family_sample(&family, "", series->labels, 1, "finding", series->findings[i].kind->name, NULL);
    }
    write_costs(metrics,
                family_begin(out, "gctrace_finding_cost_seconds", "gauge",
                             "The pause time that a finding has cost in those minutes."),
                RANK_BY_TIME);
    write_costs(metrics,
                family_begin(out, "gctrace_finding_cost_bytes", "gauge", "The memory that a finding costs."),
                RANK_BY_BYTES);
}

void metrics_write(const struct metrics *metrics, FILE *out)
{
    struct family family = family_begin(out, "gctrace_process_info", "gauge", "A process that is traced.");
    const struct series *series;

    map_for_each (&metrics->series, series)
        family_sample(&family, "", series->description, 1, NULL);
    write_fields(metrics, out, &process_fields, NULL);
    write_fields(metrics, out, &cause_total_fields, process_wants_evidence);
    write_fields(metrics, out, &memory_fields, has_memory_sample);
    write_histograms(metrics, out);
    write_findings(metrics, out);
    family = family_begin(out, "gctrace_gc_current_pause_seconds", "gauge",
                          "How long the present pause has lasted, if that is over a second.");
    map_for_each (&metrics->series, series)
        family_sample(&family, "", series->labels,
                      series->process->open_pause.begin_ns ? monotonic_ns() - series->pause_began_ns : 0,
                      NULL);
}

void metrics_free(struct metrics *metrics)
{
    map_clear(&metrics->series, release);
}
