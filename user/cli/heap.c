/* gctrace heap: what is on the heap and what keeps it alive, live or from a file. */
#include <sys/resource.h>

#include "base/scope.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/files.h"
#include "cli/forced.h"
#include "cli/walk_guard.h"
#include "heap/type_query.h"
#include "heap/walk/walk.h"
#include "output/heap_report.h"
#include "output/lines.h"

#define DEFAULT_TOP 20
#define DEFAULT_TOP_PATHS 10
#define PROGRESS_NS NS_PER_S
/* The walk's events are as large as events get, and several windows of them must fit. */
#define WALK_RING_BYTES (16U * 1024 * 1024)

struct arguments {
    struct live live;
    const char *path;
    const char *old_path;
    const char *why;
    size_t top;
    bool json;
    bool unguarded;
};

enum {
    OPTION_WHY = 0x200,
    OPTION_DIFF,
    OPTION_TOP,
    OPTION_JSON,
    OPTION_UNGUARDED,
};

static const struct argp_option options[] = {
    {"why", OPTION_WHY, "TYPE", 0, "Show the commonest paths from a root to that type's objects", 0},
    {"diff", OPTION_DIFF, "OLD_FILE", 0, "Show what has grown since that snapshot, and under which root", 0},
    {"top", OPTION_TOP, "N", 0, "How many rows each table has (default 20), or how many paths (default 10)",
     0},
    {"unguarded", OPTION_UNGUARDED, NULL, 0,
     "Walk even a process that may lack the memory for its largest array", 0},
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {0},
};

static void check_call(const struct argp_state *state, const struct arguments *arguments)
{
    if (arguments->why && !arguments->why[strspn(arguments->why, " \t")])
        wrong_call(state, "--why needs the name of a type");
    if (arguments->path)
        live_refuse_options(state, &arguments->live, arguments->path);
    else if (!arguments->live.targets.pid_count)
        wrong_call(state, "it needs a running process or a snapshot: give -p PID, or a file's name");
    else
        forced_check_call(state, &arguments->live, true);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_WHY)
        arguments->why = argument;
    else if (key == OPTION_DIFF)
        arguments->old_path = argument;
    else if (key == OPTION_TOP)
        arguments->top = count_argument(state, "--top", argument);
    else if (key == OPTION_UNGUARDED)
        arguments->unguarded = true;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == ARGP_KEY_ARG && !arguments->path && live_takes_for_file(state, argument))
        arguments->path = argument;
    else if (key == ARGP_KEY_SUCCESS)
        check_call(state, arguments);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "-p PID\nFILE",
    .doc = "Forces a full GC and takes every object, reference and root, or reads them from a file, and "
           "shows what "
           "keeps memory alive. The process is paused for the walk, about a second for ten million objects."
           "\vExamples:\n"
           "  sudo gctrace heap -p 4242 -o before.nettrace\n"
           "  sudo gctrace heap -p 4242 --diff before.nettrace\n"
           "  gctrace heap before.nettrace --why 'byte[]'",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

struct comparison {
    struct growth growth;
    uint32_t lacks; /* what the older snapshot was taken without */
};

/* The reading of one source's snapshot. */
struct reading {
    struct arguments *arguments;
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

static int take_event(void *context, const struct process *process, const struct event *event)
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

static int take_collection(void *context, const struct process *process, const struct collection *collection)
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
    const struct arguments *arguments = reading->arguments;
    __attribute__((cleanup(root_paths_free))) struct root_paths paths = {0};
    struct snapshot *snapshot = &reading->snapshot;
    struct growth *growth = snapshot->complete && reading->comparison ? &reading->comparison->growth : NULL;
    struct error error;
    bool selected = arguments->why && type_query(snapshot, arguments->why, &error);

    if (snapshot->complete && arguments->why && !selected)
        reading->status = failed(&error);
    report.selects = arguments->why != NULL;
    report.paths = snapshot->complete && selected ? &paths : NULL;
    report.growth = growth;
    if ((report.paths && root_paths_find(&paths, snapshot)) || (growth && growth_finish(growth)))
        return -ENOMEM;
    (arguments->json ? heap_write_json : heap_write_text)(reading->out, &report);
    return 0;
}

static int read_snapshot(struct arguments *arguments, const char *path, struct comparison *comparison,
                         FILE *out);

/* If the newer snapshot lacks more than the older, that is read again to match. */
static int compare(struct reading *reading)
{
    struct comparison *comparison = reading->comparison;
    bool differs = reading->out && reading->snapshot.graph.lacks != comparison->lacks;

    comparison->lacks = reading->snapshot.graph.lacks;
    if (differs) {
        growth_free(&comparison->growth);
        reading->status = read_snapshot(reading->arguments, reading->arguments->old_path, comparison, NULL);
    }
    if (reading->status)
        reading->comparison = NULL;
    return reading->status ? 0 : growth_add(&comparison->growth, &reading->snapshot, reading->out ? 1 : -1);
}

static int take_end(void *context, const struct process *process)
{
    struct reading *reading = context;
    struct snapshot *snapshot = &reading->snapshot;
    struct heap_report report = {.process = process, .snapshot = snapshot, .top = reading->arguments->top};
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
    return forced_run(live, WANT_HEAP_WALK);
}

/* From the file, or live without one. Returns the exit status. */
static int read_snapshot(struct arguments *arguments, const char *path, struct comparison *comparison,
                         FILE *out)
{
    struct reading reading = {.arguments = arguments, .comparison = comparison, .out = out};
    struct lines lines = {.out = out, .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {{.event = take_event,
                                    .collection = take_collection,
                                    .ended = take_end,
                                    .tick = show_progress,
                                    .context = &reading},
                                   lines_as_json(&lines)};
    struct analysis own = {0};
    struct analysis *analysis = path ? &own : &arguments->live.trace.analysis;
    int status;

    for (int i = 0; i < 1 + (out && arguments->json); i++)
        analysis_observe(analysis, &observers[i]);
    status = path ? read_file(&reading, path, analysis) : take_live(&reading, &arguments->live);
    heap_walk_free(&reading.walk);
    snapshot_free(&reading.snapshot);
    return status ? status : reading.status;
}

int command_heap(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct comparison comparison = {0};
    struct comparison *wanted;
    struct error error;
    int status = STATUS_OK;

    arguments.live.targets.only_present = true;
    parse_arguments(&parser, argc, argv, &arguments);
    if (!arguments.top)
        arguments.top = arguments.why ? DEFAULT_TOP_PATHS : DEFAULT_TOP;
    wanted = arguments.old_path ? &comparison : NULL;
    /* First, so that a bad file costs the process no pause. */
    if (arguments.old_path)
        status = read_snapshot(&arguments, arguments.old_path, wanted, NULL);
    if (!status && !arguments.path && !arguments.unguarded)
        status = walk_guard(arguments.live.targets.pids[0]);
    if (!status && !arguments.path && live_open_output(&arguments.live, &error))
        status = failed(&error);
    if (!status)
        status = read_snapshot(&arguments, arguments.path, wanted,
                               arguments.path ? stdout : arguments.live.output_queue.stream);
    growth_free(&comparison.growth);
    targets_free(&arguments.live.targets);
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
