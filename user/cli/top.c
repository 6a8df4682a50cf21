/* The arguments of `gctrace top`. */
#include "run/commands/top.h"
#include "cli/cli.h"
#include "cli/live_options.h"

enum {
    OPTION_SORT = 0x200,
};

static const struct argp_option options[] = {
    {"sort", OPTION_SORT, "COLUMN", 0, "Sort by that column, such as paused or 'gc heap' (default resident)",
     0},
    {0},
};

static enum overview_column column_argument(const struct argp_state *state, char *text)
{
    enum overview_column column = overview_column_named(text);

    if (column == OVERVIEW_COLUMNS)
        wrong_call(state, "--sort: '%s' is no column: give a heading, such as resident, used or paused",
                   text);
    return column;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct top_options *arguments = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->live;
    else if (key == OPTION_SORT)
        arguments->sorted_by = column_argument(state, argument);
    else if (key == ARGP_KEY_SUCCESS && arguments->live.targets.command)
        wrong_call(state, "it launches no command: start that first, and give its -p PID or no target");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "\n-p PID[,PID...]",
    .doc =
        "Shows every .NET process, live: its memory against its limit, its rate of allocation, its pauses "
        "and its first "
        "finding. Enter opens a process, and q quits. Into a pipe it watches for 2 s, and prints one table."
        "\vExamples:\n"
        "  sudo gctrace top\n"
        "  sudo gctrace top --sort paused --duration 10s | head",
    .children = (const struct argp_child[]){{.argp = &live_core_parser}, {0}},
};

int command_top(int argc, char **argv)
{
    struct top_options arguments = {.live.trace.options.takes_unlinked = true,
                                    .sorted_by = OVERVIEW_RESIDENT};

    parse_arguments(&parser, argc, argv, &arguments);
    return top_main(&arguments);
}
