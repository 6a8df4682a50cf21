/* The arguments of `gctrace load`. */
#include "run/commands/load.h"
#include "cli/cli.h"
#include "cli/target_options.h"

static const struct argp parser = {
    .args_doc = "-p PID[,PID...]\n-- COMMAND...",
    .doc =
        "Puts the probe library in a .NET process and exits; given a command, it becomes that command. The "
        "library stays until the process ends, and asks the runtime for events only while something is "
        "attached "
        "to a probe."
        "\vExamples:\n"
        "  sudo gctrace load -p 4242\n"
        "  gctrace load -- dotnet app.dll",
    .children = (const struct argp_child[]){{.argp = &targets_parser}, {0}},
};

int command_load(int argc, char **argv)
{
    struct targets targets = {.only_present = true};

    parse_arguments(&parser, argc, argv, &targets);
    if (!targets.pid_count && !targets.command) {
        say("load needs a target: -p PID, --container ID, --cgroup PATH or -- COMMAND");
        return STATUS_WRONG_CALL;
    }
    return load_main(&targets);
}
