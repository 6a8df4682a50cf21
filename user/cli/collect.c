/* The arguments of `gctrace collect`. */
#include "run/commands/collect.h"
#include "cli/cli.h"
#include "cli/live_options.h"

#define OPTION_JSON 0x200

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct collect_options *arguments = state->input;

    (void)argument;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == ARGP_KEY_SUCCESS)
        live_require_running(state, &arguments->live, false);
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

int command_collect(int argc, char **argv)
{
    struct collect_options arguments = {.live.targets.only_present = true};

    parse_arguments(&parser, argc, argv, &arguments);
    return collect_main(&arguments);
}
