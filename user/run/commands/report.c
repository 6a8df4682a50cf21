#include "run/commands/report.h"

#include "base/scope.h"
#include "base/util.h"
#include "format/html/report_page.h"
#include "format/json/timeline.h"
#include "format/text/text_report.h"
#include "run/commands/lines_observer.h"
#include "run/io/descriptor_limit.h"
#include "run/io/message.h"
#include "run/io/result_files.h"
#include "run/replay.h"

enum result_file {
    FILE_TEXT,
    FILE_PAGE,
    FILE_TIMELINE,
    FILE_COUNT,
};

/* What the file has for a report. */
struct contents {
    bool shows_memory; /* a timeline does not */
    bool has_result;   /* a GC, a pause that did not end, an OOM kill, or a sample of memory */
    bool had_gc_events_on;
};

static int note_state(void *context, const struct process_result *process, const struct event *event)
{
    (void)process;
    if (event->type->key == EVENT_RuntimeState && turns_gc_events_on(event))
        ((struct contents *)context)->had_gc_events_on = true;
    return 0;
}

static int note_result(void *context, const struct process_result *process)
{
    struct contents *contents = context;

    contents->has_result |= process->totals.count || process->open_pause.begin_ns || process->oom_killed ||
                            (process->memory.samples && contents->shows_memory);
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

struct report {
    FILE *text; /* either may be NULL */
    FILE *page;
    size_t written;
};

static int write_report(void *context, struct process_result *process)
{
    struct report *report = context;
    /* A whole machine's trace has many processes that are not .NET's. */
    bool shown = process->runtime_events || process->described || process->oom_killed ||
                 process->open_pause.begin_ns || process->memory.samples;
    int result = 0;

    if (shown && report->written++ && report->text)
        putc('\n', report->text);
    if (shown && report->text)
        result = report_write_text(report->text, process);
    if (shown && report->page && !result)
        result = report_page_add(report->page, process, PAGE_OF_ALL);
    process_result_free(process);
    return result;
}

static bool shows_lines(const struct report_options *options)
{
    return options->lines.json || options->lines.events;
}

/* Returns the exit status. */
static int write_reports(struct report_options *options, int fd, struct output_file *const files[],
                         struct contents *contents)
{
    FILE *page = result_stream(files[FILE_PAGE]);
    FILE *timeline_file = result_stream(files[FILE_TIMELINE]);
    struct report report = {.text = shows_lines(options) || page || timeline_file ? NULL : stdout,
                            .page = page};
    struct analysis analysis = {.counts_objects = true,
                                .profiles_allocations = report.text || page || shows_lines(options),
                                .profile.follows_objects = true,
                                .logs_gcs = report.text || page,
                                .logs_words = page,
                                .least_logged_pause_ns = options->lines.min_pause_ns,
                                .results = {write_report, &report}};
    struct timeline timeline;
    struct observer observers[] = {
        {.event = note_state, .ended = note_result, .context = contents},
        shows_lines(options) ? lines_observer(&options->lines) : (struct observer){0},
        timeline_file ? timeline_begin(&timeline, timeline_file) : (struct observer){0},
    };
    int status;

    options->lines.out = stdout;
    options->lines.findings = true;
    for (size_t i = 0; i < ARRAY_SIZE(observers); i++)
        if (observers[i].context)
            analysis_observe(&analysis, &observers[i]);
    if (page)
        report_page_begin(page, PAGE_OF_ALL);
    status = replay(fd, options->path, &analysis);
    if (analysis.log_failed)
        say("the table of GCs is kept in a temporary file: set TMPDIR to a folder with room, or use --json");
    else if (!contents->has_result && !status)
        explain_no_gcs(options->path, contents);
    /* Any event is an answer to --events. */
    if (!contents->has_result && (!options->lines.events || page || timeline_file))
        status = STATUS_FAILED;
    if (page)
        report_page_end(page);
    if (timeline_file)
        timeline_end(&timeline);
    analysis_free(&analysis);
    return status;
}

int report_main(struct report_options *options)
{
    const char *paths[FILE_COUNT] = {
        [FILE_PAGE] = options->page_path, [FILE_TIMELINE] = options->timeline_path};
    struct output_file *files[FILE_COUNT] = {0};
    struct contents contents = {.shows_memory = !options->timeline_path};
    struct error error;
    SCOPED_FD int fd = -1;
    int status;

    if (shows_lines(options) || (!paths[FILE_PAGE] && !paths[FILE_TIMELINE]))
        paths[FILE_TEXT] = "-";
    raise_open_files(NULL);
    fd = open_trace(options->path, &error);
    if (fd < 0 || open_results(files, paths, FILE_COUNT, &error))
        return failed(&error);
    if (any_result(files, FILE_COUNT, false))
        outlive_reader_of_stdout();
    status = write_reports(options, fd, files, &contents);
    status |= close_results(files, FILE_COUNT,
                            !contents.has_result ? OUTPUT_USELESS
                            : status             ? OUTPUT_PARTIAL
                                                 : OUTPUT_GOOD);
    return status | finish_output(stdout);
}
