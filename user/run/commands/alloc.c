#include "run/commands/alloc.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/units.h"
#include "clr/samples.h"
#include "format/html/flame_page.h"
#include "format/json/json_allocations.h"
#include "format/json/json_lines.h"
#include "format/pprof/pprof.h"
#include "format/text/folded.h"
#include "format/text/text_allocations.h"
#include "run/io/message.h"
#include "run/io/result_files.h"
#include "run/replay.h"
#include "view/flame.h"

#define RECORD_SAMPLES \
    "`sudo gctrace alloc -p PID -o FILE`, or `dotnet-trace collect -p PID --profile gc-verbose`"

const struct sampling samplings[] = {
    {"auto", KEYWORD_ALLOCATION_SAMPLING, WANT_RANDOM_WITH_OTHERS | WANT_RANDOM_ON_CYCLES},
    {"tick", KEYWORD_ALLOCATION_SAMPLING, WANT_RANDOM_WITH_OTHERS},
    {"random", KEYWORD_ALLOCATION_SAMPLING, 0},
    {"high", KEYWORD_SAMPLED_HIGH, 0},
    {"low", KEYWORD_SAMPLED_LOW, 0},
    {0},
};

struct profiling {
    struct alloc_options *options;
    FILE *out; /* NULL if a result file takes the place of the text */
    struct output_file *files[FILE_COUNT];
    struct pprof pprof;
    bool has_begun; /* to write them */
    bool usable;    /* some process had what the profile needs */
    uint64_t unknown_frames;
    bool has_stacks; /* on its samples */
    bool has_rundown;
    bool has_random_samples;
    bool is_native;
};

static int note_start(void *context, const struct process_result *process)
{
    const struct profiling *profiling = context;

    if (!profiling->options->sampling->wants && !samples_by_type(profiling->options->sampling))
        say(process_runtime_major(process) >= RANDOM_SAMPLING_SINCE
                ? "process %u: random sampling silences AllocationTick for every other tool while it is on"
                : "process %u: random sampling needs .NET 10, so it is sampled by ticks",
            process->pid);
    return 0;
}

static int note_random_sample(void *context, const struct process_result *process, const struct event *event)
{
    struct profiling *profiling = context;

    if (event->type->key != EVENT_AllocationSampled ||
        profiling->options->sampling->wants != WANT_RANDOM_WITH_OTHERS || profiling->has_random_samples)
        return 0;
    profiling->has_random_samples = true;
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

static void ask_for_managed_samples(const struct alloc_options *options, struct source_options *source)
{
    struct provider_state *runtime = &source->providers[PROVIDER_RUNTIME];

    source->wants |= options->sampling->wants;
    *runtime = (struct provider_state){KEYWORD_GC | options->sampling->keywords, LEVEL_VERBOSE, 1};
    if (options->profile.live) {
        runtime->keywords |= KEYWORD_MOVEMENT;
        source->ring_bytes = source->ring_bytes ?: MOVEMENT_RING_BYTES;
    }
    if (samples_by_type(options->sampling)) {
        runtime->keywords |= KEYWORD_TYPE | KEYWORD_TYPE_NAMES;
        ask_for_sampling_by_type(options->sampling->keywords);
    }
}

/* The account of memory says how much of its growth the samples explain. */
static void ask_for_native_samples(struct source_options *source)
{
    source->wants |= WANT_NATIVE;
    source->takes_unlinked = false;
    source->providers[PROVIDER_RUNTIME] = GC_STATE;
    source->memory = USUAL_MEMORY_SAMPLING;
    source->ring_bytes = source->ring_bytes ?: NATIVE_RING_BYTES;
}

static int profile_live(struct profiling *profiling)
{
    const struct profile_options *profile = &profiling->options->profile;
    struct live *live = &profiling->options->live;
    struct observer notes = {.started = note_start, .event = note_random_sample, .context = profiling};
    const char *what = profile->native ? "native allocations" : "allocations";
    int status;

    live->writes_files = any_result(profiling->files, FILE_COUNT, false);
    live->has_result = &profiling->usable;
    live->trace.options.wants = WANT_STACKS;
    live->trace.symbolizer.profiles = true;
    /* A capture is to have all that a report can use. */
    if (live->capture.path) {
        live->trace.options.causes = true;
        live->trace.options.memory = USUAL_MEMORY_SAMPLING;
    }
    if (profile->native)
        ask_for_native_samples(&live->trace.options);
    else
        ask_for_managed_samples(profiling->options, &live->trace.options);
    if (!live->targets.command && live->duration_ns)
        say("sampling %s for %s; Ctrl-C ends it sooner and shows them", what, TIME_TEXT(live->duration_ns));
    else if (!live->targets.command)
        say("sampling %s; Ctrl-C ends it and shows them", what);
    analysis_observe(&live->trace.analysis, &notes);
    status = live_run(live);
    if (profiling->usable || !profiling->has_begun || !live->writes_files)
        return status;
    say("no file is written, since %s: trace for longer, or under load",
        profile->live && !profile->native ? "no GC ran" : "no allocation was sampled");
    return status ?: STATUS_FAILED;
}

static int note_contents(void *context, const struct process_result *process, const struct event *event)
{
    struct profiling *profiling = context;
    uint32_t key = event->type->key;

    (void)process;
    profiling->has_stacks |= (is_allocation_sample(key) && event->stack.left) || key == EVENT_NativeSampling;
    profiling->has_rundown |= key == EVENT_MethodDCEndVerbose || key == EVENT_MethodDCStartVerbose;
    return 0;
}

static void explain_what_it_lacks(const struct profiling *profiling)
{
    const char *path = profiling->options->path;

    fflush(stdout);
    if (!profiling->usable && (profiling->options->profile.native || profiling->is_native))
        say("%s has no samples of native allocations: record them with `sudo gctrace alloc --native -p PID "
            "-o FILE`",
            path);
    else if (!profiling->usable && profiling->options->profile.live)
        say("%s does not say what survived its GCs: record that with `sudo gctrace alloc --live -p PID -o "
            "FILE`",
            path);
    else if (!profiling->usable)
        say("%s has no allocation samples: record them with " RECORD_SAMPLES, path);
    else if (!profiling->has_stacks)
        say("%s has no stacks, so only the types are known: record them with " RECORD_SAMPLES
            ", and without --no-stacks",
            path);
    else if (!profiling->has_rundown && profiling->unknown_frames)
        say("%s has no rundown, so code that is older than the trace has no names: record "
            "with " RECORD_SAMPLES ", which must be stopped before its process is killed",
            path);
}

static int profile_file(struct profiling *profiling, int fd)
{
    struct analysis *analysis = &profiling->options->live.trace.analysis;
    struct observer contents = {.event = note_contents, .context = profiling};
    int status;

    analysis_observe(analysis, &contents);
    status = replay(fd, profiling->options->path, analysis);
    analysis_free(analysis);
    if (!status)
        explain_what_it_lacks(profiling);
    return profiling->usable ? status : STATUS_FAILED;
}

/* Not before there is something to write, since a pipe cannot take it back. */
static void begin_results(struct profiling *profiling)
{
    bool survivors = profiling->options->profile.live;

    if (profiling->files[FILE_PAGE])
        flame_page_begin(profiling->files[FILE_PAGE]->stream, survivors ? "Live allocations" : "Allocations");
    if (profiling->files[FILE_PPROF])
        pprof_begin(&profiling->pprof, profiling->files[FILE_PPROF]->stream, survivors);
    profiling->has_begun = true;
}

static int write_profile(void *context, const struct process_result *process)
{
    struct profiling *profiling = context;
    struct output_file **files = profiling->files;
    const struct allocation_profile *allocations = &process->allocations;
    const struct profile *stacks = &allocations->stacks;

    if (!profiling->has_begun)
        begin_results(profiling);
    profiling->is_native |= allocations->options.native;
    if (allocations->options.native)
        profiling->usable |= allocations->native.allocated_bytes != 0;
    else
        profiling->usable |=
            allocations->options.live ? allocations->survival.gcs : allocations->unfiltered.samples;
    profiling->unknown_frames += stacks->unknown_frames;
    if (profiling->out && profiling->options->json)
        allocations_write_json(profiling->out, process);
    else if (profiling->out)
        allocations_write_text(profiling->out, process, profiling->options->top);
    if (files[FILE_FOLDED])
        folded_write(files[FILE_FOLDED]->stream, stacks);
    if (files[FILE_PAGE] && flame_site_count(stacks))
        flame_page_add(files[FILE_PAGE]->stream, process, stacks);
    if (files[FILE_PPROF])
        pprof_add(&profiling->pprof, process, stacks);
    return 0;
}

static int finish_results(struct profiling *profiling, bool is_whole)
{
    struct output_file **files = profiling->files;
    enum output_state state = is_whole ? OUTPUT_GOOD : OUTPUT_PARTIAL;
    int result = profiling->has_begun && files[FILE_PPROF] ? pprof_end(&profiling->pprof) : 0;

    if (profiling->has_begun && files[FILE_PAGE])
        flame_page_end(files[FILE_PAGE]->stream);
    if (result) {
        say("cannot write %s: %s", files[FILE_PPROF]->path, strerror(-result));
        output_file_close(files[FILE_PPROF], OUTPUT_USELESS);
        files[FILE_PPROF] = NULL;
    }
    return close_results(files, FILE_COUNT, profiling->usable ? state : OUTPUT_USELESS) || result
               ? STATUS_FAILED
               : STATUS_OK;
}

static int profile(struct profiling *profiling, int fd, FILE *out)
{
    struct alloc_options *options = profiling->options;
    struct analysis *analysis = &options->live.trace.analysis;
    struct lines lines = {.out = out, .min_pause_ns = UINT64_MAX};
    struct observer observers[] = {{.ended = write_profile, .context = profiling}, lines_as_json(&lines)};
    int status;
    int files_status;

    profiling->out = out;
    analysis->profiles_allocations = true;
    analysis->profile = options->profile;
    analysis->profile.keeps_paths = profiling->files[FILE_PPROF];
    for (int i = 0; i < 1 + (out && options->json); i++)
        analysis_observe(analysis, &observers[i]);
    status = options->path ? profile_file(profiling, fd) : profile_live(profiling);
    files_status = finish_results(profiling, options->path ? !status : !options->live.cut_short);
    return status ?: files_status;
}

static int open_and_profile(struct alloc_options *options)
{
    struct profiling profiling = {.options = options};
    struct live *live = &options->live;
    struct error error;
    SCOPED_FD int fd = options->path ? open_trace(options->path, &error) : -1;
    bool stdout_taken;

    if ((options->path && fd < 0) || open_results(profiling.files, options->result_paths, FILE_COUNT, &error))
        return failed(&error);
    stdout_taken = any_result(profiling.files, FILE_COUNT, true) && !live->log_path;
    if (options->path) {
        if (any_result(profiling.files, FILE_COUNT, false))
            outlive_reader_of_stdout();
        return profile(&profiling, fd, stdout_taken ? NULL : stdout);
    }
    if (stdout_taken)
        live->log_path = "/dev/null";
    return live_open_output(live, &error)
               ? failed(&error)
               : profile(&profiling, fd, stdout_taken ? NULL : live->output_queue.stream);
}

int alloc_main(struct alloc_options *options)
{
    int status = open_and_profile(options);

    targets_free(&options->live.targets);
    return finish_output(stdout) && !status ? STATUS_FAILED : status;
}
