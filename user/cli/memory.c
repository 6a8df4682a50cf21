/* The arguments of `gctrace memory`. */
#include "run/commands/memory.h"
#include "cli/cli.h"
#include "cli/live_options.h"

#include <stdlib.h>

enum {
    OPTION_JSON = 0x200,
    OPTION_HTML,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines, one for each sample", 0},
    {"html", OPTION_HTML, "OUT", 0, "Also write a page that draws the parts over time, under the limit", 0},
    {0},
};

static void check_call(const struct argp_state *state, struct memory_options *arguments)
{
    struct targets *targets = &arguments->live.targets;

    if (arguments->path)
        live_refuse_options(state, &arguments->live, arguments->path);
    else if (!targets->pid_count && !targets->command && targets_resolve(targets))
        exit(STATUS_FAILED);
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct memory_options *arguments = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == OPTION_HTML)
        arguments->page_path = argument;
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
        "Shows where every byte of a process's memory is, beside its container's account and its limits. It "
        "forces no GC. With --duration or a command it also shows what grows, and why the process was "
        "killed. "
        "With no target it takes every .NET process that is running."
        "\vExamples:\n"
        "  sudo gctrace memory -p 4242\n"
        "  sudo gctrace memory --container orders --duration 10m --html memory.html\n"
        "  sudo gctrace memory -o app.nettrace -- dotnet app.dll\n"
        "  gctrace memory app.nettrace",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

int command_memory(int argc, char **argv)
{
    struct memory_options arguments = {
        .live = {.targets.only_present = true, .trace.options.takes_unlinked = true}};

    parse_arguments(&parser, argc, argv, &arguments);
    return memory_main(&arguments);
}
