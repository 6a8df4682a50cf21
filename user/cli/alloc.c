/* gctrace alloc: who allocates, live or from a file. */
#include <inttypes.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/files.h"
#include "cli/live.h"
#include "clr/samples.h"
#include "gctrace/control.h"
#include "output/alloc_report.h"
#include "output/lines.h"

#define DEFAULT_TOP 10
/* A GC after this much allocation and not one tick shows that ticks are silenced. */
#define SILENT_BYTES 1000000
#define RANDOM_SAMPLING_SINCE 10

static const struct sampling {
    const char *name;
    uint64_t keywords;
} samplings[] = {
    {"tick", 0},
    {"random", KEYWORD_ALLOCATION_SAMPLING},
    {"high", KEYWORD_SAMPLED_HIGH},
    {"low", KEYWORD_SAMPLED_LOW},
};

enum result_file {
    FILE_FOLDED,
    FILE_PPROF,
    FILE_PAGE,
    FILE_COUNT,
};

struct arguments {
    struct live live;
    const char *path; /* of a trace to read */
    const struct sampling *sampling;
    const char *result_paths[FILE_COUNT];
    FILE *files[FILE_COUNT];
    bool has_begun; /* to write them */
    bool json;
    struct alloc_report report;
    struct map sampled; /* pid -> whether a sample has come since its last GC, or for good once it samples at
                           random */
};

enum {
    OPTION_RESULT = 0x200, /* and one more for each result file */
    OPTION_JSON = OPTION_RESULT + FILE_COUNT,
    OPTION_SAMPLING,
    OPTION_TOP,
    OPTION_LIVE,
};

static const struct argp_option options[] = {
    {"sampling", OPTION_SAMPLING, "MODE", 0,
     "tick (default): every 100 kB. random: unbiased, from .NET 10; it silences ticks for other tools. high "
     "or low: the "
     "runtime's adaptive sampling by type, for a launched command; it slows every allocation",
     0},
    {"live", OPTION_LIVE, NULL, 0,
     "Show only what has survived GCs and is still alive, and what died in gen2. It makes pauses longer", 0},
    {"top", OPTION_TOP, "N", 0, "How many types and stacks the table shows (default 10)", 0},
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {"folded", OPTION_RESULT + FILE_FOLDED, "OUT", 0, "Write folded stacks", 0},
    {"pprof", OPTION_RESULT + FILE_PPROF, "OUT", 0, "Write a profile for pprof", 0},
    {"html", OPTION_RESULT + FILE_PAGE, "OUT", 0, "Write a flame graph, as one self-contained page", 0},
    {0},
};

static const struct sampling *sampling_argument(const struct argp_state *state, const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(samplings); i++)
        if (!strcasecmp(text, samplings[i].name))
            return &samplings[i];
    wrong_call(state, "--sampling: '%s' is no mode: give tick, random, high or low", text);
}

static bool samples_by_type(const struct arguments *arguments)
{
    return arguments->sampling->keywords & (KEYWORD_SAMPLED_HIGH | KEYWORD_SAMPLED_LOW);
}

static void check_call(const struct argp_state *state, const struct arguments *arguments)
{
    const struct live *live = &arguments->live;

    if (arguments->path)
        live_refuse_options(state, live, arguments->path);
    if (arguments->path && arguments->sampling->keywords)
        wrong_call(state, "--sampling is an option of a live trace, and '%s' is taken for a file to read",
                   arguments->path);
    if (samples_by_type(arguments) && !live->targets.command)
        wrong_call(state,
                   "--sampling %s is settled when a runtime starts: launch the program with `-- COMMAND`",
                   arguments->sampling->name);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key >= OPTION_RESULT && key < OPTION_RESULT + FILE_COUNT)
        arguments->result_paths[key - OPTION_RESULT] = argument;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == OPTION_LIVE)
        arguments->report.live = true;
    else if (key == OPTION_SAMPLING)
        arguments->sampling = sampling_argument(state, argument);
    else if (key == OPTION_TOP)
        arguments->report.top = count_argument(state, "--top", argument);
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
    .args_doc = "\n-p PID[,PID...]\n-- COMMAND...\nFILE",
    .doc =
        "Samples allocations, and at the end shows the bytes by type and by stack, and who called GC.Collect."
        "\vExamples:\n"
        "  sudo gctrace alloc -p 4242 --duration 30s --html flame.html\n"
        "  sudo gctrace alloc --sampling random --pprof alloc.pb.gz -- dotnet app.dll\n"
        "  sudo gctrace alloc --live -p 4242 --duration 10m\n"
        "  gctrace alloc app.nettrace --folded stacks.txt",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

static bool has_random_sampling(const struct process *process)
{
    return process->runtime_version && strtol(process->runtime_version, NULL, 10) >= RANDOM_SAMPLING_SINCE;
}

static int note_start(void *context, const struct process *process)
{
    const struct arguments *arguments = context;

    if (arguments->sampling->keywords == KEYWORD_ALLOCATION_SAMPLING)
        say(has_random_sampling(process)
                ? "process %u: random sampling silences AllocationTick for every other tool while it is on"
                : "process %u: random sampling needs .NET 10, so it is sampled by ticks",
            process->pid);
    return 0;
}

enum {
    NOT_SAMPLED,
    SAMPLED,
    SWITCHED
};

static int note_sample(void *context, const struct process *process, const struct event *event)
{
    struct map *sampled = &((struct arguments *)context)->sampled;
    int *state = is_allocation_sample(event->type->key) || event->type->key == EVENT_End
                     ? map_get(sampled, process->pid, sizeof(*state))
                     : NULL;

    if (state && event->type->key == EVENT_End)
        map_remove(sampled, state);
    else if (state && *state == NOT_SAMPLED)
        *state = SAMPLED;
    return 0;
}

/* Another tool's random sampling silences ticks, and reaches only those who ask for it too. */
static int follow_other_tool(void *context, const struct process *process,
                             const struct collection *collection)
{
    struct arguments *arguments = context;
    struct provider_state wider = arguments->live.trace.options.providers[PROVIDER_RUNTIME];
    int *state = map_get(&arguments->sampled, process->pid, sizeof(*state));
    struct error error;

    if (!state || *state == SWITCHED || collection->gc.kind == GC_BACKGROUND)
        return 0;
    if (*state == SAMPLED || collection->allocated_bytes < SILENT_BYTES || process->lost ||
        arguments->sampling->keywords || !has_random_sampling(process)) {
        *state = NOT_SAMPLED;
        return 0;
    }
    *state = SWITCHED;
    wider.keywords |= KEYWORD_ALLOCATION_SAMPLING;
    say("process %u: another tool has turned on random sampling, which silences ticks; using that from GC %u "
        "on, so what was allocated "
        "just before is missing",
        process->pid, collection->gc.number);
    if (session_set_provider(arguments->live.trace.session, (pid_t)process->pid, PROVIDER_RUNTIME, &wider,
                             &error))
        say("%s", error.text);
    return 0;
}

/* The runtime chooses its allocation helpers before a profiler loads, by the sessions of its environment. */
static void ask_for_sampling_by_type(uint64_t keyword)
{
    char config[96];

    snprintf(config, sizeof(config), "%s:0x%" PRIx64 ":4", provider_name(PROVIDER_RUNTIME), keyword);
    setenv("DOTNET_EventPipeConfig", config, 1);
    setenv("DOTNET_EnableEventPipe", "1", 1);
    setenv("DOTNET_EventPipeOutputPath", "/dev/null", 1);
    setenv("DOTNET_EventPipeCircularMB", "1", 1);
    setenv("DOTNET_EventPipeRundown", "0", 1);
    setenv("DOTNET_EventPipeEnableStackwalk", "0", 1);
}

static int profile_live(struct arguments *arguments)
{
    struct live *live = &arguments->live;
    struct observer watcher = {
        .started = note_start, .event = note_sample, .collection = follow_other_tool, .context = arguments};

    live->trace.options.flags = STATE_STACKS;
    live->trace.options.providers[PROVIDER_RUNTIME] =
        (struct provider_state){KEYWORD_GC | arguments->sampling->keywords, LEVEL_VERBOSE, 1};
    if (arguments->report.live) {
        live->trace.options.providers[PROVIDER_RUNTIME].keywords |= KEYWORD_MOVEMENT;
        live->trace.options.ring_bytes = live->trace.options.ring_bytes ?: MOVEMENT_RING_BYTES;
    }
    if (samples_by_type(arguments)) {
        live->trace.options.providers[PROVIDER_RUNTIME].keywords |= KEYWORD_TYPE | KEYWORD_TYPE_NAMES;
        ask_for_sampling_by_type(arguments->sampling->keywords);
    }
    if (!live->targets.command && live->duration_ns)
        say("sampling allocations for %s; Ctrl-C ends it sooner and shows them",
            TIME_TEXT(live->duration_ns));
    else if (!live->targets.command)
        say("sampling allocations; Ctrl-C ends it and shows them");
    analysis_observe(&live->trace.analysis, &watcher);
    return live_run(live);
}

static int profile_file(struct arguments *arguments, int fd)
{
    int status = replay(fd, arguments->path, &arguments->live.trace.analysis);

    analysis_free(&arguments->live.trace.analysis);
    if (status || arguments->report.usable)
        return status;
    fflush(stdout);
    say(arguments->report.live
            ? "%s does not say what survived its GCs: record that with `sudo gctrace alloc --live -p PID -o "
              "FILE`"
            : "%s has no allocation samples: record them with `sudo gctrace alloc -p PID -o FILE`, or "
              "`dotnet-trace collect -p PID --profile gc-verbose`",
        arguments->path);
    return STATUS_FAILED;
}

/* Not before there is something to write, so that a trace that cannot start leaves old results as they are.
 */
static int begin_results(void *context, const struct process *process)
{
    struct arguments *arguments = context;

    (void)process;
    if (arguments->has_begun)
        return 0;
    arguments->has_begun = true;
    for (int i = 0; i < FILE_COUNT; i++)
        empty_result(arguments->files[i]);
    alloc_report_begin(&arguments->report);
    return 0;
}

static int profile(struct arguments *arguments, int fd)
{
    FILE *const *files = arguments->files;
    struct alloc_report *report = &arguments->report;
    struct lines lines = {.out = arguments->path ? stdout : arguments->live.outlet.stream,
                          .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {
        {.ended = begin_results, .context = arguments}, alloc_report_observer(report), lines_as_json(&lines)};
    bool stdout_taken = false;
    int status;

    for (int i = 0; i < FILE_COUNT; i++)
        stdout_taken |= files[i] == stdout && !arguments->live.log_path;
    *(arguments->json ? &report->json : &report->text) = stdout_taken ? NULL : lines.out;
    report->folded = files[FILE_FOLDED];
    report->pprof_file = files[FILE_PPROF];
    report->page = files[FILE_PAGE];
    for (int i = 0; i < 2 + (report->json != NULL); i++)
        analysis_observe(&arguments->live.trace.analysis, &observers[i]);
    status = arguments->path ? profile_file(arguments, fd) : profile_live(arguments);
    if (!status)
        begin_results(arguments, NULL);
    alloc_report_free(report);
    if (!arguments->has_begun || !alloc_report_end(report))
        return status;
    say("cannot write %s: %m", arguments->result_paths[FILE_PPROF]);
    return status ? status : STATUS_FAILED;
}

int command_alloc(int argc, char **argv)
{
    struct arguments arguments = {.sampling = samplings, .report.top = DEFAULT_TOP};
    FILE **files = arguments.files;
    SCOPED_FD int fd = -1;
    struct error error;
    bool ready;
    int status;

    parse_arguments(&parser, argc, argv, &arguments);
    if (arguments.path)
        fd = open_trace(arguments.path, &error);
    ready = arguments.path ? fd >= 0 : !live_open_output(&arguments.live, &error);
    for (int i = 0; i < FILE_COUNT && ready; i++)
        ready = !arguments.result_paths[i] || (files[i] = open_result(arguments.result_paths[i], &error));
    status = ready ? profile(&arguments, fd) : failed(&error);
    map_clear(&arguments.sampled, NULL);
    targets_free(&arguments.live.targets);
    for (int i = 0; i < FILE_COUNT; i++)
        if (files[i] && close_result(files[i], arguments.result_paths[i]) && !status)
            status = STATUS_FAILED;
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
