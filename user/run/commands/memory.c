#include "run/commands/memory.h"

#include "base/scope.h"
#include "base/units.h"
#include "format/html/report_page.h"
#include "format/json/json_lines.h"
#include "format/text/text_report.h"
#include "run/io/message.h"
#include "run/io/result_files.h"
#include "run/replay.h"

#define SAMPLES_OF_A_DURATION 20
#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define CPU_DIVISOR 10

struct accounting {
    struct memory_options *options;
    FILE *text; /* NULL under --json, or if the page has taken standard output */
    struct output_file *page;
    size_t written;
    bool has_result;
};

static int write_account(void *context, const struct process_result *process)
{
    struct accounting *accounting = context;
    FILE *page = result_stream(accounting->page);
    int result = 0;

    if (!process->memory.samples && !accounting->options->path)
        say("the trace of process %u ended before its memory could be sampled", process->pid);
    if (!process->memory.samples && !process->oom_killed)
        return 0;
    if (accounting->text) {
        fputs(accounting->written ? "\n" : "", accounting->text);
        memory_write_text(accounting->text, process);
    }
    if (page && !accounting->written)
        report_page_begin(page, PAGE_OF_MEMORY);
    if (page)
        result = report_page_add(page, process, PAGE_OF_MEMORY);
    accounting->written++;
    accounting->has_result = true;
    return result;
}

/* One sample needs none of the runtime's events, and so leaves the process all but untouched. */
static int account_live(struct accounting *accounting)
{
    struct live *live = &accounting->options->live;
    struct source_options *options = &live->trace.options;
    bool over_time = live->duration_ns || live->targets.command;
    uint64_t interval_ns = live->duration_ns ? live->duration_ns / SAMPLES_OF_A_DURATION : NS_PER_S;

    options->memory = (struct memory_sampling){min_u64(max_u64(interval_ns, SHORTEST_INTERVAL_NS), NS_PER_S),
                                               CPU_DIVISOR, .at_end = over_time, .is_the_aim = true};
    if (over_time) {
        options->providers[PROVIDER_RUNTIME] = GC_STATE;
    } else {
        options->memory.interval_ns = UINT64_MAX;
        options->ring_bytes = options->ring_bytes ?: SMALL_RING_BYTES;
        options->wants = WANT_NO_EVENTS;
        live->last_event = EVENT_Memory;
    }
    if (live->duration_ns && accounting->text)
        say("watching for %s; Ctrl-C ends it sooner", show_long_duration(live->duration_ns).text);
    live->capture.no_stacks = true;
    live->writes_files = accounting->page && !accounting->page->is_stdout;
    live->has_result = &accounting->has_result;
    return live_run(live);
}

static int account_file(struct accounting *accounting, int fd)
{
    const char *path = accounting->options->path;
    struct analysis *analysis = &accounting->options->live.trace.analysis;
    int status = replay(fd, path, analysis);

    analysis_free(analysis);
    if (!status && !accounting->has_result)
        say("%s has no account of memory: record one with `sudo gctrace memory -p PID -o FILE`, or with "
            "`run`",
            path);
    return status;
}

static int account(struct accounting *accounting, int fd, FILE *out)
{
    struct memory_options *options = accounting->options;
    struct analysis *analysis = &options->live.trace.analysis;
    struct lines lines = {.out = out, .findings = true, .only_memory = true, .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {{.ended = write_account, .context = accounting}, lines_as_json(&lines)};
    bool is_whole;
    int status;

    accounting->text = options->json ? NULL : out;
    analysis->logs_gcs = accounting->page != NULL;
    for (int i = 0; i < 1 + (out && options->json); i++)
        analysis_observe(analysis, &observers[i]);
    status = options->path ? account_file(accounting, fd) : account_live(accounting);
    is_whole = options->path ? !status : !options->live.cut_short;
    if (accounting->page && accounting->written)
        report_page_end(accounting->page->stream);
    if (output_file_close(accounting->page, !accounting->written ? OUTPUT_USELESS
                                            : is_whole           ? OUTPUT_GOOD
                                                                 : OUTPUT_PARTIAL) ||
        !accounting->has_result)
        return status ?: STATUS_FAILED;
    return status;
}

static int open_and_account(struct memory_options *options)
{
    struct accounting accounting = {.options = options};
    struct live *live = &options->live;
    struct error error;
    SCOPED_FD int fd = options->path ? open_trace(options->path, &error) : -1;
    bool stdout_taken;

    if ((options->path && fd < 0) || open_results(&accounting.page, &options->page_path, 1, &error))
        return failed(&error);
    stdout_taken = accounting.page && accounting.page->is_stdout && !live->log_path;
    if (options->path) {
        if (accounting.page && !stdout_taken)
            outlive_reader_of_stdout();
        return account(&accounting, fd, stdout_taken ? NULL : stdout);
    }
    if (stdout_taken)
        live->log_path = "/dev/null";
    return live_open_output(live, &error)
               ? failed(&error)
               : account(&accounting, fd, stdout_taken ? NULL : live->output_queue.stream);
}

int memory_main(struct memory_options *options)
{
    int status = open_and_account(options);

    targets_free(&options->live.targets);
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
