#include "base/scope.h"
#include "base/util.h"
#include "fuzz.h"
#include "heap/type_query.h"
#include "heap/walk/walk.h"
#include "output/alloc_report.h"
#include "output/heap_report.h"
#include "output/lines.h"
#include "output/methods.h"
#include "output/metrics.h"
#include "output/report.h"
#include "output/timeline.h"

struct scene {
    FILE *out;
    struct metrics metrics;
    struct heap_walk walk;
    struct snapshot snapshot;
    bool done;
};

static int take_event(void *context, const struct process *process, const struct event *event)
{
    struct scene *scene = context;

    (void)process;
    return scene->done ? 0 : heap_walk_take(&scene->walk, event);
}

static void write_snapshot(struct scene *scene, const struct process *process)
{
    struct snapshot *snapshot = &scene->snapshot;
    struct heap_report report = {.process = process, .snapshot = snapshot};
    struct root_paths paths = {0};
    struct growth growth = {0};

    EXPECT(!heap_walk_load(&scene->walk, true, 0, &snapshot->graph) && !snapshot_finish(snapshot));
    if (snapshot->complete) {
        type_query(snapshot, snapshot->types[0]->name, &(struct error){0});
        EXPECT(!root_paths_find(&paths, snapshot));
        EXPECT(!growth_add(&growth, snapshot, 1) && !growth_finish(&growth));
        report.paths = &paths;
        report.growth = &growth;
    }
    heap_write_text(scene->out, &report);
    heap_write_json(scene->out, &report);
    report.paths = NULL;
    report.growth = NULL;
    heap_write_text(scene->out, &report);
    heap_write_json(scene->out, &report);
    root_paths_free(&paths);
    growth_free(&growth);
}

static int take_end(void *context, const struct process *process)
{
    struct scene *scene = context;

    if (!scene->done && scene->walk.graph.objects.count)
        write_snapshot(scene, process);
    if (!scene->done)
        metrics_write(&scene->metrics, scene->out);
    scene->done = true;
    return 0;
}

void through_every_output(bool live_allocations, void (*source)(const struct event_sink *sink, void *context),
                          void *context)
{
    SCOPED_FILE FILE *out = checked_output();
    SCOPED_FILE FILE *other = fopen("/dev/null", "w");
    struct scene scene = {.out = out};
    struct lines lines = {.out = out, .events = true, .findings = true};
    struct report report = {.text = out, .page = other};
    struct alloc_report allocations = {out, out, out, other, other, .top = 10, .live = live_allocations};
    struct methods methods = {.out = out, .json = live_allocations};
    struct timeline timeline;
    struct observer observers[] = {
        {.event = take_event, .ended = take_end, .context = &scene},
        metrics_observer(&scene.metrics),
        lines_as_text(&lines),
        lines_as_json(&lines),
        report_observer(&report),
        alloc_report_observer(&allocations),
        methods_observer(&methods),
        timeline_begin(&timeline, out),
    };
    struct analysis analysis = {.counts_objects = true};
    struct event_sink sink = analysis_sink(&analysis);

    for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
        analysis_observe(&analysis, &observers[i]);
    alloc_report_begin(&allocations);
    source(&sink, context);
    EXPECT(!timeline_end(&timeline) && !alloc_report_end(&allocations));
    analysis_free(&analysis);
    alloc_report_free(&allocations);
    methods_free(&methods);
    report_free(&report);
    metrics_free(&scene.metrics);
    heap_walk_free(&scene.walk);
    snapshot_free(&scene.snapshot);
}
