#include "run/commands/heap.h"

#include <sys/resource.h>

#include "base/scope.h"
#include "base/util.h"
#include "format/json/json_heap.h"
#include "format/json/json_lines.h"
#include "format/text/text_heap.h"
#include "heap/type_query.h"
#include "heap/walk/walk.h"
#include "run/commands/walk_guard.h"
#include "run/forced_gc.h"
#include "run/io/message.h"
#include "run/replay.h"

#define PROGRESS_NS NS_PER_S
/* The walk's events are as large as events get, and several windows of them must fit. */
#define WALK_RING_BYTES (16U * 1024 * 1024)

struct comparison {
    struct growth growth;
    uint32_t lacks; /* what the older snapshot was taken without */
};

/* The reading of one source's snapshot. */
struct reading {
    struct heap_options *options;
    struct comparison *comparison; /* NULL without --diff */
    FILE *out;                     /* NULL for the older side of that */
    uint32_t pid;                  /* of the process whose GC the walk follows */
    struct heap_walk walk;
    struct snapshot snapshot;
    uint64_t progress_ns;
    bool found;
    int status;
    int usual_nice;
};

static int take_event(void *context, const struct process_result *process, const struct event *event)
{
    struct reading *reading = context;

    /* A file can have many processes. */
    if (reading->walk.stage == WALK_AWAITED && event->type->key == EVENT_GCStart) {
        reading->pid = process->pid;
        reading->walk.wanted_number = process->forced_number;
    }
    return reading->found || process->pid != (reading->pid ?: process->pid)
               ? 0
               : heap_walk_take(&reading->walk, event);
}

static int take_collection(void *context, const struct process_result *process,
                           const struct collection *collection)
{
    struct reading *reading = context;
    struct snapshot *snapshot = &reading->snapshot;

    if (process->pid == reading->pid && reading->walk.stage == WALK_ENDED &&
        collection->gc.number == reading->walk.number)
        snapshot->pause_ns = collection->gc.pause_ns;
    return 0;
}

static int show_progress(void *context)
{
    struct reading *reading = context;

    if (monotonic_ns() >= reading->progress_ns + PROGRESS_NS && reading->walk.stage == WALK_IN_GC) {
        say("%zu objects so far", reading->walk.graph.objects.count);
        reading->progress_ns = monotonic_ns();
    }
    return 0;
}

static int answer(struct reading *reading, struct heap_report report)
{
    const struct heap_options *options = reading->options;
    __attribute__((cleanup(root_paths_free))) struct root_paths paths = {0};
    struct snapshot *snapshot = &reading->snapshot;
    struct growth *growth = snapshot->complete && reading->comparison ? &reading->comparison->growth : NULL;
    struct error error;
    bool selected = options->why && type_query(snapshot, options->why, &error);

    if (snapshot->complete && options->why && !selected)
        reading->status = failed(&error);
    report.selects = options->why != NULL;
    report.paths = snapshot->complete && selected ? &paths : NULL;
    report.growth = growth;
    if ((report.paths && root_paths_find(&paths, snapshot)) || (growth && growth_finish(growth)))
        return -ENOMEM;
    (options->json ? heap_write_json : heap_write_text)(reading->out, &report);
    return 0;
}

static int read_snapshot(struct heap_options *options, const char *path, struct comparison *comparison,
                         FILE *out);

/* If the newer snapshot lacks more than the older, that is read again to match. */
static int compare(struct reading *reading)
{
    struct comparison *comparison = reading->comparison;
    bool differs = reading->out && reading->snapshot.graph.lacks != comparison->lacks;

    comparison->lacks = reading->snapshot.graph.lacks;
    if (differs) {
        growth_free(&comparison->growth);
        reading->status = read_snapshot(reading->options, reading->options->old_path, comparison, NULL);
    }
    if (reading->status)
        reading->comparison = NULL;
    return reading->status ? 0 : growth_add(&comparison->growth, &reading->snapshot, reading->out ? 1 : -1);
}

static int take_end(void *context, const struct process_result *process)
{
    struct reading *reading = context;
    struct snapshot *snapshot = &reading->snapshot;
    struct heap_report report = {.process = process, .snapshot = snapshot, .top = reading->options->top};
    bool is_live = reading->progress_ns != 0;

    if (reading->found || process->pid != reading->pid ||
        !(reading->walk.graph.objects.count || reading->walk.too_large ||
          (is_live && process->forced_number)))
        return 0;
    reading->found = true;
    if (is_live)
        setpriority(PRIO_PROCESS, 0, reading->usual_nice);
    if (is_live && heap_walk_is_whole(&reading->walk))
        say("%zu objects came; working out what retains them", reading->walk.graph.objects.count);
    if (heap_walk_load(&reading->walk, !process->lost && !process->forcing_outcome,
                       reading->comparison ? reading->comparison->lacks : 0, &snapshot->graph) ||
        snapshot_finish(snapshot) || (snapshot->complete && reading->comparison && compare(reading)))
        return -ENOMEM;
    if (!snapshot->complete) {
        say("the %ssnapshot is incomplete: %s", reading->out ? "" : "older ", heap_flaw_words(&report));
        reading->status = STATUS_FAILED;
    }
    return reading->out ? answer(reading, report) : 0;
}

static int read_file(struct reading *reading, const char *path, struct analysis *analysis)
{
    struct error error;
    SCOPED_FD int fd = open_trace(path, &error);
    int status = fd < 0 ? failed(&error) : replay(fd, path, analysis);

    analysis_free(analysis);
    if (status || reading->found)
        return status;
    say("%s has no heap snapshot: take one with `sudo gctrace heap -p PID -o FILE`", path);
    return STATUS_FAILED;
}

static int take_live(struct reading *reading, struct live *live)
{
    live->trace.options.ring_bytes = (uint32_t)max_u64(live->trace.options.ring_bytes, WALK_RING_BYTES);
    live->trace.options.providers[PROVIDER_RUNTIME] =
        (struct provider_state){KEYWORD_HEAP_DUMP | KEYWORD_MOVEMENT, LEVEL_INFORMATIONAL, 1};
    say("forcing a GC in process %d, and walking its heap", live->targets.pids[0]);
    reading->progress_ns = monotonic_ns();
    /* The process is paused for as long as gctrace takes, and gives up on one that waits for a CPU. */
    reading->usual_nice = getpriority(PRIO_PROCESS, 0);
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    return forced_gc_run(live, WANT_HEAP_WALK);
}

/* From the file, or live without one. Returns the exit status. */
static int read_snapshot(struct heap_options *options, const char *path, struct comparison *comparison,
                         FILE *out)
{
    struct reading reading = {.options = options, .comparison = comparison, .out = out};
    struct lines lines = {.out = out, .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {{.event = take_event,
                                    .collection = take_collection,
                                    .ended = take_end,
                                    .tick = show_progress,
                                    .context = &reading},
                                   lines_as_json(&lines)};
    struct analysis own = {0};
    struct analysis *analysis = path ? &own : &options->live.trace.analysis;
    int status;

    for (int i = 0; i < 1 + (out && options->json); i++)
        analysis_observe(analysis, &observers[i]);
    status = path ? read_file(&reading, path, analysis) : take_live(&reading, &options->live);
    heap_walk_free(&reading.walk);
    snapshot_free(&reading.snapshot);
    return status ? status : reading.status;
}

int heap_main(struct heap_options *options)
{
    struct comparison comparison = {0};
    struct comparison *wanted;
    struct error error;
    int status = STATUS_OK;

    wanted = options->old_path ? &comparison : NULL;
    /* First, so that a bad file costs the process no pause. */
    if (options->old_path)
        status = read_snapshot(options, options->old_path, wanted, NULL);
    if (!status && !options->path && !options->unguarded)
        status = walk_guard(options->live.targets.pids[0]);
    if (!status && !options->path && live_open_output(&options->live, &error))
        status = failed(&error);
    if (!status)
        status = read_snapshot(options, options->path, wanted,
                               options->path ? stdout : options->live.output_queue.stream);
    growth_free(&comparison.growth);
    targets_free(&options->live.targets);
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
