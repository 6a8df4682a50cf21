/* The arguments of `gctrace alloc`. */
#include "run/commands/alloc.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/live_options.h"
#include "clr/spec.h"

#define DEFAULT_TOP 10
enum {
    OPTION_RESULT = 0x200, /* and one more for each result file */
    OPTION_JSON = OPTION_RESULT + FILE_COUNT,
    OPTION_SAMPLING,
    OPTION_TOP,
    OPTION_LIVE,
    OPTION_NATIVE,
    OPTION_TYPE,
    OPTION_HEAP,
    OPTION_FRAME,
    OPTION_RAW_FRAMES,
};

static const struct argp_option options[] = {
    {"native", OPTION_NATIVE, NULL, 0,
     "Sample malloc, its kin, C++ new and mmap, in place of managed objects", 0},
    {"sampling", OPTION_SAMPLING, "MODE", 0,
     "auto (default): ticks, and from .NET 10 random samples once ticks repeat. tick: every 100 kB. random: "
     "from .NET 10; it silences ticks for other tools. high or low: the runtime's adaptive sampling by type, "
     "for a launched command; it slows every allocation",
     0},
    {"live", OPTION_LIVE, NULL, 0,
     "Show only what has survived GCs and is still alive, and what died in gen2; it makes pauses longer. "
     "With "
     "--native, show what has not been freed, and its age",
     0},
    {"type", OPTION_TYPE, "NAME", 0,
     "Count only this type, or with --native this function; * stands for any text", 0},
    {"heap", OPTION_HEAP, "HEAP", 0, "Count only the small, large or pinned heap; several may be given", 0},
    {"frame", OPTION_FRAME, "TEXT", 0, "Count only the stacks with a frame that has this in its name", 0},
    {"raw-frames", OPTION_RAW_FRAMES, NULL, 0,
     "Keep the compiler's names, and the frames of the task machinery", 0},
    {"top", OPTION_TOP, "N", 0, "How many rows each table shows (default 10)", 0},
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {"folded", OPTION_RESULT + FILE_FOLDED, "OUT", 0, "Write folded stacks", 0},
    {"pprof", OPTION_RESULT + FILE_PPROF, "OUT", 0, "Write a profile for pprof", 0},
    {"html", OPTION_RESULT + FILE_PAGE, "OUT", 0, "Write a flame graph, as one self-contained page", 0},
    {0},
};

static const struct sampling *sampling_argument(const struct argp_state *state, const char *text)
{
    for (size_t i = 0; samplings[i].name; i++)
        if (!strcasecmp(text, samplings[i].name))
            return &samplings[i];
    wrong_call(state, "--sampling: '%s' is no mode: give auto, tick, random, high or low", text);
}

static uint32_t heaps_argument(const struct argp_state *state, char *text)
{
    uint32_t heaps;
    struct error error;

    if (spec_parse_heaps(text, &heaps, &error))
        wrong_call(state, "--heap: %s", error.text);
    return heaps;
}

static const char *filter_argument(const struct argp_state *state, const char *option, const char *given,
                                   char *text)
{
    if (given)
        wrong_call(state, "%s can be given once: use a star to take in several names", option);
    text = text_trim(text);
    if (!*text)
        wrong_call(state, "%s needs a name", option);
    return text;
}

static void check_call(const struct argp_state *state, const struct alloc_options *arguments)
{
    const struct live *live = &arguments->live;

    if (arguments->path)
        live_refuse_options(state, live, arguments->path);
    if (arguments->path && !(arguments->sampling->wants & WANT_RANDOM_WITH_OTHERS))
        wrong_call(state, "--sampling is an option of a live trace, and '%s' is taken for a file to read",
                   arguments->path);
    if (arguments->profile.native && (arguments->sampling != samplings || arguments->profile.filter.heaps))
        wrong_call(state,
                   "%s is about managed objects, which --native does not sample: leave one of them out",
                   arguments->profile.filter.heaps ? "--heap" : "--sampling");
    if (live->trace.no_bpf && (arguments->profile.native || samples_by_type(arguments->sampling)))
        wrong_call(state, "these samples need the probe library: leave --no-bpf out, and use sudo");
    if (samples_by_type(arguments->sampling) && !live->targets.command)
        wrong_call(state,
                   "--sampling %s is settled when a runtime starts: launch the program with `-- COMMAND`",
                   arguments->sampling->name);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct alloc_options *arguments = state->input;
    struct profile_filter *filter = &arguments->profile.filter;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key >= OPTION_RESULT && key < OPTION_RESULT + FILE_COUNT)
        arguments->result_paths[key - OPTION_RESULT] = argument;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == OPTION_LIVE)
        arguments->profile.live = true;
    else if (key == OPTION_NATIVE)
        arguments->profile.native = true;
    else if (key == OPTION_RAW_FRAMES)
        arguments->profile.raw_frames = true;
    else if (key == OPTION_TYPE)
        filter->type = filter_argument(state, "--type", filter->type, argument);
    else if (key == OPTION_FRAME)
        filter->frame = filter_argument(state, "--frame", filter->frame, argument);
    else if (key == OPTION_HEAP)
        filter->heaps |= heaps_argument(state, argument);
    else if (key == OPTION_SAMPLING)
        arguments->sampling = sampling_argument(state, argument);
    else if (key == OPTION_TOP)
        arguments->top = count_argument(state, "--top", argument);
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
    .doc = "Samples allocations, and at the end shows the bytes by method, line, type and stack, and who "
           "called GC.Collect."
           "\vExamples:\n"
           "  sudo gctrace alloc -p 4242 --duration 30s --html flame.html\n"
           "  sudo gctrace alloc --sampling random --pprof alloc.pb.gz -- dotnet app.dll\n"
           "  sudo gctrace alloc --live -p 4242 --duration 10m\n"
           "  sudo gctrace alloc --native --live -p 4242 --duration 5m\n"
           "  gctrace alloc app.nettrace --type 'byte[]' --frame Controller --folded stacks.txt",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

int command_alloc(int argc, char **argv)
{
    struct alloc_options arguments = {
        .sampling = samplings, .top = DEFAULT_TOP, .live.trace.options.takes_unlinked = true};

    parse_arguments(&parser, argc, argv, &arguments);
    return alloc_main(&arguments);
}
