#include "base/scope.h"
#include "base/util.h"
#include "format/html/comparison_page.h"
#include "format/html/flame_page.h"
#include "format/html/heap_page.h"
#include "format/html/report_page.h"
#include "format/json/json_allocations.h"
#include "format/json/json_comparison.h"
#include "format/json/json_heap.h"
#include "format/json/json_lines.h"
#include "format/json/json_methods.h"
#include "format/json/timeline.h"
#include "format/pprof/pprof.h"
#include "format/prometheus/metrics.h"
#include "format/text/folded.h"
#include "format/text/text_allocations.h"
#include "format/text/text_heap.h"
#include "format/text/text_lines.h"
#include "format/text/text_methods.h"
#include "format/text/text_report.h"
#include "fuzz.h"
#include "heap/gcdump/gcdump.h"
#include "heap/type_query.h"
#include "heap/walk/walk.h"

struct scene {
    FILE *out;
    FILE *other; /* for what need not be text */
    struct pprof pprof;
    struct identities identities;
    struct metrics metrics;
    struct heap_walk walk;
    struct snapshot snapshot;
    bool done;
};

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct scene *scene = context;

    (void)process;
    return scene->done ? 0 : identities_take(&scene->identities, event) ?: heap_walk_take(&scene->walk, event);
}

void through_every_heap_output(struct snapshot *snapshot, const struct process_result *process)
{
    SCOPED_FILE FILE *out = checked_output();
    SCOPED_FILE FILE *other = fopen("/dev/null", "w");
    struct suspects suspects[2] = {0};
    struct heap_report report = {.process = process, .snapshot = snapshot, .suspects = suspects, .top = 3};
    struct type_paths paths = {0};
    struct growth growth = {0};

    if (!snapshot->graph.flaw)
        gcdump_write(other, &snapshot->graph, &(struct gcdump_origin){0}, &(struct error){0});
    EXPECT(!snapshot_finish(snapshot));
    EXPECT(!snapshot->complete || !suspects_find(&suspects[0], snapshot, NULL));
    heap_write_text(out, &report);
    heap_write_json(out, &report);
    if (snapshot->complete && snapshot->types.count) {
        type_query(snapshot, snapshot->types.items[0]->name, &(struct error){0});
        EXPECT(!type_paths_find(&paths, snapshot, true) && !suspects_find(&suspects[1], snapshot, snapshot));
        EXPECT(!growth_add(&growth, snapshot, 1) && !growth_finish(&growth));
        report = (struct heap_report){process, snapshot, &suspects[1], &paths, &growth, false, 3};
        heap_write_text(out, &report);
        heap_write_json(out, &report);
        EXPECT(!heap_page_write(other, &report));
    }
    suspects_free(&suspects[0]);
    suspects_free(&suspects[1]);
    type_paths_free(&paths);
    growth_free(&growth);
}

static int take_end(void *context, const struct process_result *process)
{
    struct scene *scene = context;

    if (!scene->done && scene->walk.graph.objects.count) {
        EXPECT(!heap_walk_load(&scene->walk, true, 0, &scene->snapshot.graph));
        through_every_heap_output(&scene->snapshot, process);
    }
    if (!scene->done) {
        metrics_write(&scene->metrics, scene->out);
        methods_write_json(scene->out, process->pid, &scene->identities);
        methods_write_text(scene->out, process, &scene->identities);
        methods_write_perf_map(scene->out, &scene->identities);
    }
    scene->done = true;
    return 0;
}

static int take_result(void *context, struct process_result *process)
{
    struct scene *scene = context;
    const struct profile *stacks = &process->allocations.stacks;
    struct comparison comparison;
    int result =
        report_write_text(scene->out, process) ?: report_page_add(scene->other, process, PAGE_OF_ALL);

    if (!comparison_make(&comparison, process, process)) {
        comparison_write_json(scene->out, &comparison);
        comparison_page_write(scene->other, &comparison);
    }
    allocations_write_text(scene->out, process, 10);
    allocations_write_json(scene->out, process);
    folded_write(scene->out, stacks);
    flame_page_add(scene->other, process, stacks);
    pprof_add(&scene->pprof, process, stacks);
    process_result_free(process);
    return result;
}

void through_every_output(bool live_allocations, void (*source)(const struct event_sink *sink, void *context),
                          void *context)
{
    SCOPED_FILE FILE *out = checked_output();
    SCOPED_FILE FILE *other = fopen("/dev/null", "w");
    struct scene scene = {.out = out, .other = other};
    struct lines lines = {.out = out, .events = true, .findings = true};
    struct timeline timeline;
    struct observer observers[] = {
        {.event = take_event, .ended = take_end, .context = &scene},
        metrics_observer(&scene.metrics),
        lines_as_text(&lines),
        lines_as_json(&lines),
        timeline_begin(&timeline, out),
    };
    struct analysis analysis = {.counts_objects = true,
                                .profiles_allocations = true,
                                .profile = {.live = live_allocations, .keeps_paths = true},
                                .logs_gcs = true,
                                .results = {take_result, &scene}};
    struct event_sink sink = analysis_sink(&analysis);

    for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
        analysis_observe(&analysis, &observers[i]);
    pprof_begin(&scene.pprof, other, live_allocations);
    source(&sink, context);
    EXPECT(!timeline_end(&timeline) && !pprof_end(&scene.pprof));
    analysis_free(&analysis);
    identities_free(&scene.identities);
    metrics_free(&scene.metrics);
    heap_walk_free(&scene.walk);
    snapshot_free(&scene.snapshot);
}
