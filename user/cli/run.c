/* The arguments of `gctrace run`. */
#include "run/commands/run.h"
#include "cli/cli.h"
#include "cli/line_options.h"
#include "cli/live_options.h"
#include "clr/spec.h"

enum {
    OPTION_PROVIDERS = 0x200,
    OPTION_NO_CAUSES,
};

static const struct argp_option options[] = {
    {"providers", OPTION_PROVIDERS, "SPEC", 0,
     "Name[:Keywords[:Level]], comma-separated, as for dotnet-trace (default runtime:gc:informational)", 0},
    {"no-causes", OPTION_NO_CAUSES, NULL, 0,
     "Do not watch the scheduler and reclaim for the cause of each pause", 0},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct run_options *arguments = state->input;
    struct error error;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->live;
        state->child_inputs[1] = &arguments->lines;
        return 0;
    case OPTION_PROVIDERS:
        if (spec_parse(argument, arguments->live.trace.options.providers, &error))
            wrong_call(state, "--providers: %s", error.text);
        arguments->has_providers = true;
        return 0;
    case OPTION_NO_CAUSES:
        arguments->live.trace.options.causes = false;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "\n-p PID[,PID...]\n-- COMMAND...",
    .doc = "Shows each garbage collection as it happens, with the cause of its pause, and a summary at the "
           "end. With no target it traces "
           "every "
           ".NET process, present and future."
           "\vExamples:\n"
           "  sudo gctrace run\n"
           "  sudo gctrace run -p 4242 --min-pause 10ms --duration 5m\n"
           "  sudo gctrace run -o app.nettrace --log gcs.txt -- dotnet app.dll\n"
           "  sudo gctrace run -p 4242 --events --providers runtime:gc+loader:verbose",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {.argp = &line_options_parser}, {0}},
};

int command_run(int argc, char **argv)
{
    struct run_options arguments = {.live.trace.options = {.takes_unlinked = true, .causes = true}};

    parse_arguments(&parser, argc, argv, &arguments);
    return run_main(&arguments);
}
