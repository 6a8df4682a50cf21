/* gctrace alloc: who allocates, live or from a file. */
#include <inttypes.h>

#include "base/scope.h"
#include "base/units.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/files.h"
#include "cli/live.h"
#include "clr/samples.h"
#include "output/alloc_report.h"
#include "output/lines.h"

#define DEFAULT_TOP 10
#define RECORD_SAMPLES \
    "`sudo gctrace alloc -p PID -o FILE`, or `dotnet-trace collect -p PID --profile gc-verbose`"

static const struct sampling {
    const char *name;
    uint64_t keywords;
    uint32_t wants;
} samplings[] = {
    {"auto", KEYWORD_ALLOCATION_SAMPLING, WANT_RANDOM_WITH_OTHERS | WANT_RANDOM_ON_CYCLES},
    {"tick", KEYWORD_ALLOCATION_SAMPLING, WANT_RANDOM_WITH_OTHERS},
    {"random", KEYWORD_ALLOCATION_SAMPLING, 0},
    {"high", KEYWORD_SAMPLED_HIGH, 0},
    {"low", KEYWORD_SAMPLED_LOW, 0},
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
    struct output_file *files[FILE_COUNT];
    bool has_begun; /* to write them */
    bool json;
    struct alloc_report report;
    bool has_stacks; /* on its samples */
    bool has_rundown;
    bool has_random_samples;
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
     "auto (default): ticks, and from .NET 10 random samples once ticks repeat. tick: every 100 kB. random: "
     "from .NET 10; it silences ticks for other tools. high or low: the runtime's adaptive sampling by type, "
     "for a launched command; it slows every allocation",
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
    wrong_call(state, "--sampling: '%s' is no mode: give auto, tick, random, high or low", text);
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
    if (arguments->path && !(arguments->sampling->wants & WANT_RANDOM_WITH_OTHERS))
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

static int note_start(void *context, const struct process *process)
{
    const struct arguments *arguments = context;

    if (!arguments->sampling->wants && !samples_by_type(arguments))
        say(process_runtime_major(process) >= RANDOM_SAMPLING_SINCE
                ? "process %u: random sampling silences AllocationTick for every other tool while it is on"
                : "process %u: random sampling needs .NET 10, so it is sampled by ticks",
            process->pid);
    return 0;
}

static int note_random_sample(void *context, const struct process *process, const struct event *event)
{
    struct arguments *arguments = context;

    if (event->type->key != EVENT_AllocationSampled ||
        arguments->sampling->wants != WANT_RANDOM_WITH_OTHERS || arguments->has_random_samples)
        return 0;
    arguments->has_random_samples = true;
    say("process %u: another tool has turned on random sampling, which silences ticks; using that",
        process->pid);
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
    struct observer notes = {.started = note_start, .event = note_random_sample, .context = arguments};
    int status;

    live->writes_files = any_result(arguments->files, FILE_COUNT, false);
    live->has_result = &arguments->report.usable;
    live->trace.options.wants = WANT_STACKS | arguments->sampling->wants;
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
    analysis_observe(&live->trace.analysis, &notes);
    status = live_run(live);
    if (arguments->report.usable || !arguments->has_begun || !live->writes_files)
        return status;
    say("no file is written, since %s: trace for longer, or under load",
        arguments->report.live ? "no GC ran" : "no allocation was sampled");
    return status ?: STATUS_FAILED;
}

static int note_contents(void *context, const struct process *process, const struct event *event)
{
    struct arguments *arguments = context;
    uint32_t key = event->type->key;

    (void)process;
    arguments->has_stacks |= is_allocation_sample(key) && event->stack.left;
    arguments->has_rundown |= key == EVENT_MethodDCEndVerbose || key == EVENT_MethodDCStartVerbose;
    return 0;
}

static void explain_what_it_lacks(const struct arguments *arguments)
{
    const char *path = arguments->path;

    fflush(stdout);
    if (!arguments->report.usable && arguments->report.live)
        say("%s does not say what survived its GCs: record that with `sudo gctrace alloc --live -p PID -o "
            "FILE`",
            path);
    else if (!arguments->report.usable)
        say("%s has no allocation samples: record them with " RECORD_SAMPLES, path);
    else if (!arguments->has_stacks)
        say("%s has no stacks, so only the types are known: record them with " RECORD_SAMPLES
            ", and without --no-stacks",
            path);
    else if (!arguments->has_rundown && arguments->report.unknown_frames)
        say("%s has no rundown, so code that is older than the trace has no names: record "
            "with " RECORD_SAMPLES ", which must be stopped before its process is killed",
            path);
}

static int profile_file(struct arguments *arguments, int fd)
{
    struct analysis *analysis = &arguments->live.trace.analysis;
    struct observer contents = {.event = note_contents, .context = arguments};
    int status;

    analysis_observe(analysis, &contents);
    status = replay(fd, arguments->path, analysis);
    analysis_free(analysis);
    if (!status)
        explain_what_it_lacks(arguments);
    return arguments->report.usable ? status : STATUS_FAILED;
}

/* Not before there is something to write, since a pipe cannot take it back. */
static int begin_results(void *context, const struct process *process)
{
    struct arguments *arguments = context;

    (void)process;
    if (!arguments->has_begun)
        alloc_report_begin(&arguments->report);
    arguments->has_begun = true;
    return 0;
}

static int finish_results(struct arguments *arguments, bool is_whole)
{
    struct output_file **files = arguments->files;
    int result = arguments->has_begun ? alloc_report_end(&arguments->report) : 0;
    enum output_state state = is_whole ? OUTPUT_GOOD : OUTPUT_PARTIAL;

    if (result) {
        say("cannot write %s: %s", files[FILE_PPROF]->path, strerror(-result));
        output_file_close(files[FILE_PPROF], OUTPUT_USELESS);
        files[FILE_PPROF] = NULL;
    }
    return close_results(files, FILE_COUNT, arguments->report.usable ? state : OUTPUT_USELESS) || result
               ? STATUS_FAILED
               : STATUS_OK;
}

/* With a NULL `out`, a result file takes the place of the text. */
static int profile(struct arguments *arguments, int fd, FILE *out)
{
    struct alloc_report *report = &arguments->report;
    struct lines lines = {.out = out, .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {
        {.ended = begin_results, .context = arguments}, alloc_report_observer(report), lines_as_json(&lines)};
    int status;
    int files_status;

    *(arguments->json ? &report->json : &report->text) = out;
    report->folded = result_stream(arguments->files[FILE_FOLDED]);
    report->pprof_file = result_stream(arguments->files[FILE_PPROF]);
    report->page = result_stream(arguments->files[FILE_PAGE]);
    for (int i = 0; i < 2 + (report->json != NULL); i++)
        analysis_observe(&arguments->live.trace.analysis, &observers[i]);
    status = arguments->path ? profile_file(arguments, fd) : profile_live(arguments);
    alloc_report_free(report);
    files_status = finish_results(arguments, arguments->path ? !status : !arguments->live.cut_short);
    return status ?: files_status;
}

static int open_and_profile(struct arguments *arguments)
{
    struct live *live = &arguments->live;
    struct error error;
    SCOPED_FD int fd = arguments->path ? open_trace(arguments->path, &error) : -1;
    bool stdout_taken;

    if ((arguments->path && fd < 0) ||
        open_results(arguments->files, arguments->result_paths, FILE_COUNT, &error))
        return failed(&error);
    stdout_taken = any_result(arguments->files, FILE_COUNT, true) && !live->log_path;
    if (arguments->path) {
        if (any_result(arguments->files, FILE_COUNT, false))
            outlive_reader_of_stdout();
        return profile(arguments, fd, stdout_taken ? NULL : stdout);
    }
    if (stdout_taken)
        live->log_path = "/dev/null";
    return live_open_output(live, &error)
               ? failed(&error)
               : profile(arguments, fd, stdout_taken ? NULL : live->output_queue.stream);
}

int command_alloc(int argc, char **argv)
{
    struct arguments arguments = {.sampling = samplings, .report.top = DEFAULT_TOP};
    int status;

    parse_arguments(&parser, argc, argv, &arguments);
    status = open_and_profile(&arguments);
    targets_free(&arguments.live.targets);
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
