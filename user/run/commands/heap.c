#include "run/commands/heap.h"

#include "base/scope.h"
#include "base/util.h"
#include "format/html/heap_page.h"
#include "format/json/json_heap.h"
#include "format/text/text_heap.h"
#include "heap/gcdump/gcdump.h"
#include "heap/type_query.h"
#include "run/commands/heap_source.h"
#include "run/commands/walk_guard.h"
#include "run/io/message.h"
#include "run/io/result_files.h"
#include "run/replay.h"

/* With fewer pinned objects, following each handle is not worth what it costs the process. */
#define LEAST_PINS_TO_FOLLOW 50

enum {
    FILE_PAGE,
    FILE_GCDUMP,
    FILE_COUNT,
};

struct job {
    struct heap_options *options;
    struct output_file *files[FILE_COUNT];
    bool written[FILE_COUNT];
    FILE *out; /* NULL if the page takes the place of the text */
    struct pins pins;
    struct pins older_pins;
    struct snapshot newer;
    struct snapshot older; /* without its objects; not complete if there is none */
    struct growth growth;
    int status;
};

static void complain_if_incomplete(struct job *job, const struct heap_report *report)
{
    if (report->snapshot->complete)
        return;
    say("the %ssnapshot is incomplete: %s", report->snapshot == &job->older ? "older " : "",
        heap_flaw_words(report));
    job->status = STATUS_FAILED;
}

static int take_older(void *context, const struct process_result *process)
{
    struct job *job = context;

    if (snapshot_finish(&job->older) || (job->older.complete && growth_add(&job->growth, &job->older, -1)))
        return -ENOMEM;
    complain_if_incomplete(job, &(struct heap_report){.process = process, .snapshot = &job->older});
    snapshot_drop_objects(&job->older);
    return 0;
}

/* From the file of --diff, or else live. */
static int read_older(struct job *job, struct live *live, uint32_t lacks)
{
    growth_free(&job->growth);
    snapshot_free(&job->older);
    return heap_source_read(&(struct heap_source){job->options->old_path, live, lacks, NULL, &job->older_pins,
                                                  &job->older.graph, take_older, job})
               ?: job->status;
}

static void write_gcdump(struct job *job, const struct process_result *process)
{
    struct gcdump_origin dumped = {process->pid, process->description.name, process->last_ns};
    const struct output_file *file = job->files[FILE_GCDUMP];
    struct error error;
    int result = job->newer.graph.weights
                     ? fail(&error, EINVAL, "the snapshot is a sample, and a .gcdump already")
                     : gcdump_write(file->stream, &job->newer.graph, &dumped, &error);

    if (result) {
        say("cannot write %s: %s", file->path, error.text);
        job->status = STATUS_FAILED;
    }
    job->written[FILE_GCDUMP] = !result;
}

static int answer(struct job *job, struct heap_report report, bool compares)
{
    const struct heap_options *options = job->options;
    __attribute__((cleanup(type_paths_free))) struct type_paths paths = {0};
    __attribute__((cleanup(suspects_free))) struct suspects suspects = {0};
    struct snapshot *snapshot = &job->newer;
    struct error error;
    bool selected = options->why && type_query(snapshot, options->why, &error);

    if (snapshot->complete && options->why && !selected)
        job->status = failed(&error);
    report.selects = options->why != NULL;
    report.suspects = &suspects;
    report.paths = snapshot->complete && selected ? &paths : NULL;
    report.growth = compares ? &job->growth : NULL;
    if ((report.paths && type_paths_find(&paths, snapshot, true)) ||
        (compares && (growth_add(&job->growth, snapshot, 1) || growth_finish(&job->growth))) ||
        (snapshot->complete && suspects_find(&suspects, snapshot, compares ? &job->older : NULL)))
        return -ENOMEM;
    if (job->out)
        (options->json ? heap_write_json : heap_write_text)(job->out, &report);
    if (!job->files[FILE_PAGE] || !snapshot->complete)
        return 0;
    job->written[FILE_PAGE] = true;
    return heap_page_write(job->files[FILE_PAGE]->stream, &report);
}

static int take_newer(void *context, const struct process_result *process)
{
    struct job *job = context;
    struct heap_report report = {.process = process, .snapshot = &job->newer, .top = job->options->top};
    bool compares = job->older.complete && !job->newer.graph.flaw;

    if (job->files[FILE_GCDUMP] && !job->newer.graph.flaw)
        write_gcdump(job, process);
    if (snapshot_finish(&job->newer))
        return -ENOMEM;
    complain_if_incomplete(job, &report);
    /* If the newer snapshot lacks more than the older, that is read again to match. */
    if (compares && job->options->old_path && job->newer.graph.lacks != job->older.graph.lacks) {
        job->status = read_older(job, NULL, job->newer.graph.lacks) ?: job->status;
        compares = job->older.complete;
    }
    return answer(job, report, compares);
}

/* For a trace of the same process that has no output. */
static int open_quiet_trace(const struct heap_options *options, struct live *live)
{
    struct error error;

    *live = (struct live){
        .trace = {.no_bpf = options->live.trace.no_bpf,
                  .options = {.ring_bytes = options->live.trace.options.ring_bytes, .takes_unlinked = true}}};
    if (live_open_output(live, &error))
        return failed(&error);
    return targets_add(&live->targets, options->live.targets.pids[0]) ? STATUS_OK : STATUS_FAILED;
}

static int guard(const struct heap_options *options)
{
    return options->unguarded ? STATUS_OK : walk_guard(options->live.targets.pids[0]);
}

static uint64_t pinned_objects(const struct snapshot *snapshot)
{
    uint64_t count = 0;

    for (size_t i = 0; i < snapshot->holders.paths.steps.count; i++)
        count += snapshot->holders.paths.steps.items[i]->pinned;
    return count;
}

static int take_first_and_wait(struct job *job)
{
    struct live live;
    int status = guard(job->options) ?: open_quiet_trace(job->options, &live) ?: read_older(job, &live, 0);

    if (status || live.interrupted)
        return status ?: STATUS_FAILED;
    status = open_quiet_trace(job->options, &live);
    if (status)
        return status;
    live.duration_ns = job->options->interval_ns;
    return heap_source_wait(&live, pinned_objects(&job->older) >= LEAST_PINS_TO_FOLLOW ? &job->pins : NULL);
}

/* All that can be wrong with a file shows here, before it has cost the process a pause. */
static int open_files(struct job *job)
{
    struct heap_options *options = job->options;
    struct capture *capture = &options->live.capture;
    const char *paths[FILE_COUNT] = {options->page_path, options->gcdump_path};
    struct error error;

    if (open_results(job->files, paths, FILE_COUNT, &error) ||
        (options->interval_ns && capture->path && capture_open(capture, true, &error)))
        return failed(&error);
    if (job->files[FILE_GCDUMP] && job->files[FILE_GCDUMP]->existed && !capture->force) {
        say("%s exists: choose another name, or add --force to replace it", options->gcdump_path);
        return STATUS_FAILED;
    }
    return options->old_path ? read_older(job, NULL, 0) : STATUS_OK;
}

static int read_newer(struct job *job)
{
    struct heap_options *options = job->options;
    struct live *live = &options->live;
    bool stdout_taken = any_result(job->files, FILE_COUNT, true) && !live->log_path;
    struct error error;

    live->writes_files = any_result(job->files, FILE_COUNT, false);
    if (options->path && live->writes_files)
        outlive_reader_of_stdout();
    if (stdout_taken)
        live->log_path = "/dev/null";
    if (!options->path && live_open_output(live, &error))
        return failed(&error);
    if (options->only_saves)
        return heap_source_record(live);
    job->out = stdout_taken ? NULL : options->path ? stdout : live->output_queue.stream;
    return heap_source_read(&(struct heap_source){options->path, live, job->older.graph.lacks,
                                                  options->json ? job->out : NULL, &job->pins,
                                                  &job->newer.graph, take_newer, job});
}

void heap_take_live_options(struct heap_options *options)
{
    struct live *live = &options->live;
    const char *suffix = live->capture.path ? strrchr(live->capture.path, '.') : NULL;

    if (suffix && !strcasecmp(suffix, GCDUMP_SUFFIX)) {
        options->gcdump_path = live->capture.path;
        live->capture.path = NULL;
    }
    if (!options->path) {
        options->interval_ns = live->duration_ns;
        live->duration_ns = 0;
    }
}

int heap_main(struct heap_options *options)
{
    struct job job = {.options = options};
    int status = open_files(&job);

    if (!status && options->interval_ns)
        status = take_first_and_wait(&job);
    if (!status && !options->path)
        status = guard(options);
    status = status ?: read_newer(&job) ?: job.status;
    for (int i = 0; i < FILE_COUNT; i++)
        status = close_results(&job.files[i], 1, job.written[i] ? OUTPUT_GOOD : OUTPUT_USELESS) ?: status;
    capture_close(&options->live.capture);
    growth_free(&job.growth);
    snapshot_free(&job.older);
    snapshot_free(&job.newer);
    pins_free(&job.older_pins);
    pins_free(&job.pins);
    targets_free(&options->live.targets);
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
