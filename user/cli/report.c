/* The arguments of `gctrace report`. */
#include "run/commands/report.h"
#include "cli/cli.h"
#include "cli/line_options.h"

enum {
    OPTION_HTML = 0x200,
    OPTION_TIMELINE,
};

static const struct argp_option options[] = {
    {"html", OPTION_HTML, "OUT", 0, "Write the report as one self-contained page", 0},
    {"timeline", OPTION_TIMELINE, "OUT", 0, "Write the GCs and pauses as a trace for Perfetto", 0},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct report_options *arguments = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &arguments->lines;
    else if (key == OPTION_HTML)
        arguments->page_path = argument;
    else if (key == OPTION_TIMELINE)
        arguments->timeline_path = argument;
    else if (key == ARGP_KEY_ARG && arguments->path)
        wrong_call(state, "'%s' is a second file: a report is of one, so run it for each", argument);
    else if (key == ARGP_KEY_ARG)
        arguments->path = argument;
    else if (key == ARGP_KEY_NO_ARGS)
        wrong_call(state, "no file is named: give a .nettrace file, or - for standard input");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "FILE",
    .doc = "Reports on the GCs in a .nettrace file from gctrace, dotnet-trace or any other tool. It needs no "
           "root. With "
           "--events or --json it prints the lines that `gctrace run` does."
           "\vExamples:\n"
           "  gctrace report app.nettrace | less -S\n"
           "  gctrace report app.nettrace --html app.html --timeline app.json\n"
           "  zcat app.nettrace.gz | gctrace report - --json --min-pause 10ms",
    .children = (const struct argp_child[]){{.argp = &line_options_parser}, {0}},
};

int command_report(int argc, char **argv)
{
    struct report_options arguments = {0};

    parse_arguments(&parser, argc, argv, &arguments);
    return report_main(&arguments);
}
