/* gctrace report: what a trace file says about the GC. */
#include "output/report.h"

#include "base/scope.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/files.h"
#include "cli/line_options.h"
#include "cli/runtime_state.h"
#include "output/timeline.h"

enum result_file {
    FILE_TEXT,
    FILE_PAGE,
    FILE_TIMELINE,
    FILE_COUNT,
};

struct arguments {
    const char *path;
    const char *result_paths[FILE_COUNT];
    struct line_options lines;
};

enum {
    OPTION_HTML = 0x200,
    OPTION_TIMELINE,
};

static const struct argp_option options[] = {
    {"html", OPTION_HTML, "OUT", 0, "Write the report as one self-contained page", 0},
    {"timeline", OPTION_TIMELINE, "OUT", 0, "Write the GCs and pauses as a trace for Perfetto", 0},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->lines;
    else if (key == OPTION_HTML)
        arguments->result_paths[FILE_PAGE] = argument;
    else if (key == OPTION_TIMELINE)
        arguments->result_paths[FILE_TIMELINE] = argument;
    else if (key == ARGP_KEY_ARG && arguments->path)
        wrong_call(state, "'%s' is a second file: a report is of one, so run it for each", argument);
    else if (key == ARGP_KEY_ARG)
        arguments->path = argument;
    else if (key == ARGP_KEY_NO_ARGS)
        wrong_call(state, "no file is named: give a .nettrace file, or - for standard input");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "FILE",
    .doc = "Reports on the GCs in a .nettrace file from gctrace, dotnet-trace or any other tool. It needs no "
           "root. With "
           "--events or --json it prints the lines that `gctrace run` does."
           "\vExamples:\n"
           "  gctrace report app.nettrace | less -S\n"
           "  gctrace report app.nettrace --html app.html --timeline app.json\n"
           "  zcat app.nettrace.gz | gctrace report - --json --min-pause 10ms",
    .children = (const struct argp_child[]){{.argp = &line_options_parser}, {0}},
};

/* What the file has for a report. */
struct contents {
    bool has_gcs; /* or a pause that did not end, or an OOM kill */
    bool had_gc_events_on;
};

static int note_state(void *context, const struct process *process, const struct event *event)
{
    (void)process;
    if (event->type->key == EVENT_RuntimeState && turns_gc_events_on(event))
        ((struct contents *)context)->had_gc_events_on = true;
    return 0;
}

static int note_gcs(void *context, const struct process *process)
{
    ((struct contents *)context)->has_gcs |=
        process->totals.count || process->open_pause.begin_ns || process->oom_killed;
    return 0;
}

static void explain_no_gcs(const char *path, const struct contents *contents)
{
    fflush(stdout);
    if (contents->had_gc_events_on)
        say("%s has no GCs: none ran while it was recorded. Record for longer or under load, with `sudo "
            "gctrace run -p PID -o FILE`",
            path);
    else
        say("%s has no GCs: either none ran, or GC events were off. Record them with `sudo gctrace run -p "
            "PID "
            "-o FILE`, or `dotnet-trace collect -p PID --profile gc-collect`",
            path);
}

static bool shows_lines(const struct arguments *arguments)
{
    return arguments->lines.json || arguments->lines.lines.events;
}

/* Returns the exit status. */
static int write_reports(struct arguments *arguments, int fd, struct output_file *const files[],
                         struct contents *contents)
{
    FILE *page = result_stream(files[FILE_PAGE]);
    FILE *timeline_file = result_stream(files[FILE_TIMELINE]);
    bool as_lines = shows_lines(arguments);
    struct report report = {
        .text = as_lines || page || timeline_file ? NULL : stdout,
        .page = page,
        .min_pause_ns = arguments->lines.lines.min_pause_ns,
    };
    struct analysis analysis = {.counts_objects = true};
    struct timeline timeline;
    struct observer observers[] = {
        {.event = note_state, .ended = note_gcs, .context = contents},
        as_lines ? line_options_observer(&arguments->lines, stdout) : (struct observer){0},
        report.text || page ? report_observer(&report) : (struct observer){0},
        {0},
    };
    int status;

    if (timeline_file)
        observers[ARRAY_SIZE(observers) - 1] = timeline_begin(&timeline, timeline_file);
    arguments->lines.lines.findings = true;
    for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
        if (observers[i].context)
            analysis_observe(&analysis, &observers[i]);
    if (page)
        page_begin(page);
    status = replay(fd, arguments->path, &analysis);
    if (report.gc_log_failed)
        say("the table of GCs is kept in a temporary file: set TMPDIR to a folder with room, or use --json");
    else if (!contents->has_gcs && !status)
        explain_no_gcs(arguments->path, contents);
    /* Any event is an answer to --events. */
    if (!contents->has_gcs && (!arguments->lines.lines.events || page || timeline_file))
        status = STATUS_FAILED;
    if (page)
        page_end(page);
    if (timeline_file)
        timeline_end(&timeline);
    report_free(&report);
    analysis_free(&analysis);
    return status;
}

int command_report(int argc, char **argv)
{
    struct arguments arguments = {0};
    const char **paths = arguments.result_paths;
    struct output_file *files[FILE_COUNT] = {0};
    struct contents contents = {0};
    struct error error;
    SCOPED_FD int fd = -1;
    int status;

    parse_arguments(&parser, argc, argv, &arguments);
    if (shows_lines(&arguments) || (!paths[FILE_PAGE] && !paths[FILE_TIMELINE]))
        paths[FILE_TEXT] = "-";
    raise_open_files(NULL);
    fd = open_trace(arguments.path, &error);
    if (fd < 0 || open_results(files, paths, FILE_COUNT, &error))
        return failed(&error);
    if (any_result(files, FILE_COUNT, false))
        outlive_reader_of_stdout();
    status = write_reports(&arguments, fd, files, &contents);
    status |= close_results(files, FILE_COUNT,
                            !contents.has_gcs ? OUTPUT_USELESS
                            : status          ? OUTPUT_PARTIAL
                                              : OUTPUT_GOOD);
    return status | finish_output(stdout);
}
