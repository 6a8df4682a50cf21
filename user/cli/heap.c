/* The arguments of `gctrace heap`. */
#include "run/commands/heap.h"
#include "cli/cli.h"
#include "cli/live_options.h"

#define DEFAULT_TOP 20
#define DEFAULT_TOP_PATHS 10

enum {
    OPTION_WHY = 0x200,
    OPTION_DIFF,
    OPTION_TOP,
    OPTION_JSON,
    OPTION_UNGUARDED,
    OPTION_HTML,
    OPTION_SAVE_ONLY,
};

static const struct argp_option options[] = {
    {"why", OPTION_WHY, "TYPE", 0, "Show the commonest paths from a root to that type's objects", 0},
    {"diff", OPTION_DIFF, "OLD_FILE", 0, "Show what has grown since that snapshot, and whose it is", 0},
    {"top", OPTION_TOP, "N", 0, "How many rows each table has (default 20), or how many paths (default 10)",
     0},
    {"unguarded", OPTION_UNGUARDED, NULL, 0,
     "Walk even a process that may lack the memory for its largest array", 0},
    {"html", OPTION_HTML, "OUT", 0, "Also write a page on which to explore the snapshot", 0},
    {"save-only", OPTION_SAVE_ONLY, NULL, 0,
     "Only record the snapshot with -o, which takes next to no memory", 0},
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {0},
};

static void check_call(const struct argp_state *state, struct heap_options *arguments)
{
    heap_take_live_options(arguments);
    if (arguments->interval_ns && arguments->old_path)
        wrong_call(state, "--duration takes the older snapshot itself, so leave out either that or --diff");
    if (arguments->only_saves &&
        (!arguments->live.capture.path || arguments->interval_ns || arguments->old_path || arguments->why ||
         arguments->page_path || arguments->json))
        wrong_call(state,
                   "--save-only needs -o NAME.nettrace, and goes with no option that shows the snapshot");
    if (arguments->why && !arguments->why[strspn(arguments->why, " \t")])
        wrong_call(state, "--why needs the name of a type");
    if (arguments->path)
        live_refuse_options(state, &arguments->live, arguments->path);
    else if (!arguments->live.targets.pid_count)
        wrong_call(state, "it needs a running process or a snapshot: give -p PID, or a file's name");
    else
        live_require_running(state, &arguments->live, true);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct heap_options *arguments = state->input;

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
    else if (key == OPTION_HTML)
        arguments->page_path = argument;
    else if (key == OPTION_SAVE_ONLY)
        arguments->only_saves = true;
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
    .doc = "Shows what keeps memory alive, starting with the likely leaks. It reads a .nettrace or .gcdump "
           "file, "
           "or forces a full GC, which pauses the process about a second for ten million objects. With "
           "--duration it "
           "takes two snapshots, and shows what grew. -o can also name a .gcdump."
           "\vExamples:\n"
           "  sudo gctrace heap -p 4242 --duration 5m\n"
           "  sudo gctrace heap -p 4242 -o app.nettrace\n"
           "  gctrace heap app.nettrace --why 'byte[]'\n"
           "  gctrace heap after.gcdump --diff before.gcdump --html heap.html",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

int command_heap(int argc, char **argv)
{
    struct heap_options arguments = {
        .live = {.targets.only_present = true, .trace.options.takes_unlinked = true}};

    parse_arguments(&parser, argc, argv, &arguments);
    if (!arguments.top)
        arguments.top = arguments.why ? DEFAULT_TOP_PATHS : DEFAULT_TOP;
    return heap_main(&arguments);
}
