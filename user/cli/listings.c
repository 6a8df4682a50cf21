/* gctrace ps, status and probes, which take --json and little else. */
#include "cli/cli.h"
#include "cli/target_options.h"
#include "run/commands/probes.h"
#include "run/commands/ps.h"
#include "run/commands/status.h"

static int list_selected(int (*list)(const struct selection *selection, bool json), const char *purpose,
                         int argc, char **argv)
{
    struct targets targets = {0};
    bool json = parse_json_flag(purpose, &selection_parser, &targets, argc, argv);
    int status = list(&targets.selection, json);

    targets_free(&targets);
    return status;
}

int command_ps(int argc, char **argv)
{
    return list_selected(ps_main,
                         "Lists the .NET processes, with their runtimes, containers and pods, and says of "
                         "each whether it can be traced or why not. It loads nothing into them."
                         "\vExamples:\n"
                         "  sudo gctrace ps\n"
                         "  sudo gctrace ps --cgroup /system.slice --json",
                         argc, argv);
}

int command_status(int argc, char **argv)
{
    return list_selected(status_main,
                         "Lists the running traces: each one's provider state, and for each of its processes "
                         "how many events the kernel has passed, filtered and lost.",
                         argc, argv);
}

int command_probes(int argc, char **argv)
{
    return probes_main(
        parse_json_flag("Lists the USDT probes for bpftrace and other agents, with their arguments and the "
                        "path of the library that holds them.",
                        NULL, NULL, argc, argv));
}
