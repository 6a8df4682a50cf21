/* gctrace report: what a trace file says about the GC. */
#include "output/report.h"

#include "base/scope.h"
#include "base/util.h"
#include "cli/cli.h"
#include "cli/files.h"
#include "cli/line_options.h"
#include "output/timeline.h"

struct arguments {
    const char *path;
    const char *page_path;
    const char *timeline_path;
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
        arguments->page_path = argument;
    else if (key == OPTION_TIMELINE)
        arguments->timeline_path = argument;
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

static int count_gcs(void *context, const struct process *process)
{
    *(uint64_t *)context += process->totals.count;
    return 0;
}

/* It is a failure only if there was nothing else to show. */
static int explain_no_gcs(const char *path, bool showed_something)
{
    fflush(stdout);
    say("%s has no GCs: either none ran, or GC events were off. Record them with `sudo gctrace run -p PID -o "
        "FILE`, or "
        "`dotnet-trace collect -p PID --profile gc-collect`",
        path);
    return showed_something ? STATUS_OK : STATUS_FAILED;
}

/* Returns the exit status. */
static int write_reports(struct arguments *arguments, int fd, FILE *page, FILE *timeline_file)
{
    bool as_lines = arguments->lines.json || arguments->lines.lines.events;
    struct report report = {
        .text = as_lines || page || timeline_file ? NULL : stdout,
        .page = page,
        .min_pause_ns = arguments->lines.lines.min_pause_ns,
    };
    struct analysis analysis = {.takes_census = true};
    struct timeline timeline;
    uint64_t gcs = 0;
    struct observer observers[] = {
        {.ended = count_gcs, .context = &gcs},
        as_lines ? line_options_observer(&arguments->lines, stdout) : (struct observer){0},
        report.text || page ? report_observer(&report) : (struct observer){0},
        {0},
    };
    int status;

    empty_result(page);
    empty_result(timeline_file);
    if (timeline_file)
        observers[ARRAY_SIZE(observers) - 1] = timeline_begin(&timeline, timeline_file);
    arguments->lines.lines.findings = true;
    for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
        if (observers[i].context)
            analysis_observe(&analysis, &observers[i]);
    if (page)
        page_begin(page);
    status = replay(fd, arguments->path, &analysis);
    if (report.spool_failed)
        say("the table of GCs is kept in a temporary file: set TMPDIR to a folder with room, or use --json");
    else if (!gcs && status == STATUS_OK)
        status = explain_no_gcs(arguments->path, as_lines || report.written);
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
    struct error error;
    SCOPED_FD int fd = -1;
    FILE *page = NULL;
    FILE *timeline = NULL;
    int status;

    parse_arguments(&parser, argc, argv, &arguments);
    raise_open_files(NULL);
    fd = open_trace(arguments.path, &error);
    if (fd < 0 || (arguments.page_path && !(page = open_result(arguments.page_path, &error))) ||
        (arguments.timeline_path && !(timeline = open_result(arguments.timeline_path, &error))))
        status = failed(&error);
    else
        status = write_reports(&arguments, fd, page, timeline);
    if (page)
        status |= close_result(page, arguments.page_path);
    if (timeline)
        status |= close_result(timeline, arguments.timeline_path);
    return status | finish_output(stdout);
}
