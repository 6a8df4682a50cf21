/* gctrace load: puts the probe library in processes and leaves, so that bpftrace can attach to its probes. */
#include "source/usdt/load.h"

#include <unistd.h>

#include "cli/cli.h"
#include "cli/targets.h"
#include "run/launch.h"
#include "source/usdt/library.h"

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
    char library[PATH_MAX];
    struct error error;
    int status = STATUS_OK;

    parse_arguments(&parser, argc, argv, &targets);
    if (!targets.pid_count && !targets.command) {
        say("load needs a target: -p PID, --container ID, --cgroup PATH or -- COMMAND");
        return STATUS_WRONG_CALL;
    }
    if (library_locate(library, &error))
        status = failed(&error);
    else if (targets.command)
        launch_exec(targets.command, library, 0);
    else
        for (size_t i = 0; i < targets.pid_count; i++)
            if (load_now(targets.pids[i], library, &error))
                status = failed(&error);
            else
                say("process %d has the probe library; `gctrace probes` lists what to attach to",
                    targets.pids[i]);
    targets_free(&targets);
    return status;
}
