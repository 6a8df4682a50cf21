/* The arguments of `gctrace rundown`. */
#include "run/commands/rundown.h"
#include "cli/cli.h"
#include "cli/live_options.h"

enum {
    OPTION_JSON = 0x200,
    OPTION_PERF_MAP,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {"perf-map", OPTION_PERF_MAP, NULL, 0, "Write /tmp/perf-PID.map, by which perf and bpftrace name frames",
     0},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct rundown_options *arguments = state->input;

    (void)argument;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == OPTION_PERF_MAP)
        arguments->perf_map = true;
    else if (key == ARGP_KEY_SUCCESS && !arguments->live.targets.pid_count &&
             !arguments->live.targets.command)
        wrong_call(state, "it needs a target: -p PID, --container ID, --cgroup PATH or -- COMMAND");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "-p PID[,PID...]\n-- COMMAND...",
    .doc = "Lists the methods that have code in a process: JIT-compiled, dynamic, and the precompiled ones "
           "that it has used. "
           "Given a command, it lists them when that ends, with the full type arguments of those that were "
           "compiled."
           "\vExamples:\n"
           "  sudo gctrace rundown -p 4242\n"
           "  sudo gctrace rundown -p 4242 --perf-map",
    .children = (const struct argp_child[]){{.argp = &live_parser}, {0}},
};

int command_rundown(int argc, char **argv)
{
    struct rundown_options arguments = {.live.targets.only_present = true};

    parse_arguments(&parser, argc, argv, &arguments);
    return rundown_main(&arguments);
}
