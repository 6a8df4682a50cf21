/* gctrace collect: forces a full GC, and prints its line. */
#include "cli/cli.h"
#include "cli/forced.h"
#include "output/lines.h"

struct arguments {
    struct live live;
    bool json;
    struct observer lines;
    size_t shown;
};

#define OPTION_JSON 0x200

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;

    (void)argument;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == ARGP_KEY_SUCCESS)
        forced_check_call(state, &arguments->live, false);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = (const struct argp_option[]){{"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0}, {0}},
    .parser = parse,
    .args_doc = "-p PID[,PID...]",
    .doc = "Makes a process run a full, blocking GC, and shows that GC's line."
           "\vExample:\n"
           "  sudo gctrace collect -p 4242",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

static int show_own(void *context, const struct process *process, const struct collection *collection)
{
    struct arguments *arguments = context;

    if (collection->gc.number != process->forced_number)
        return 0;
    arguments->shown++;
    return arguments->lines.collection(arguments->lines.context, process, collection);
}

int command_collect(int argc, char **argv)
{
    struct arguments arguments = {.live = {.targets.only_present = true, .trace.options.causes = true}};
    struct observer own = {.collection = show_own, .context = &arguments};
    struct lines lines = {0};
    struct error error;
    size_t asked;
    int status;

    parse_arguments(&parser, argc, argv, &arguments);
    if (live_open_output(&arguments.live, &error))
        return failed(&error);
    asked = arguments.live.targets.pid_count;
    lines.out = arguments.live.output_queue.stream;
    arguments.lines = arguments.json ? lines_as_json(&lines) : lines_as_text(&lines);
    analysis_observe(&arguments.live.trace.analysis, &own);
    status = forced_run(&arguments.live, 0);
    if (status || arguments.shown >= asked)
        return status;
    say("the GC began, but its end was not seen");
    return STATUS_FAILED;
}
