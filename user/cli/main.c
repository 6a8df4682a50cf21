/* gctrace: finds the command and runs it. */
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "cli/cli.h"
#include "run/io/progress.h"
#include "run/launch.h"

const char *argp_program_version = "gctrace " GCTRACE_VERSION;

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *purpose;
} commands[] = {
    {"run", command_run, "trace .NET processes, with a line for each GC"},
    {"memory", command_memory, "show where a process's memory is, live or from a file"},
    {"top", command_top, "watch every .NET process's memory, pauses and first finding"},
    {"ps", command_ps, "list the .NET processes, with their containers"},
    {"agent", command_agent, "serve Prometheus metrics, and keep a flight recorder"},
    {"report", command_report, "report on the GCs in a .nettrace file"},
    {"compare", command_compare, "show what differs between two .nettrace files"},
    {"alloc", command_alloc, "show who allocates, live or from a file"},
    {"heap", command_heap, "show what keeps memory alive, live or from a file"},
    {"collect", command_collect, "force a full GC, and show its line"},
    {"rundown", command_rundown, "list the methods that have code in a process"},
    {"enable", command_enable, "set a provider's keywords and level in a running trace"},
    {"disable", command_disable, "turn a provider off in a running trace"},
    {"status", command_status, "show the running traces, their targets and their counts"},
    {"load", command_load, "put the probe library in a process, for bpftrace"},
    {"probes", command_probes, "list the dotnet:* probes and the library's path"},
};

static void usage(FILE *out)
{
    fputs("Usage: gctrace COMMAND [OPTION...]\n"
          "Traces the .NET garbage collector and runtime with eBPF.\n\n",
          out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].purpose);
    fputs("\nStart with `sudo gctrace run`. `gctrace COMMAND --help` has options and examples.\n", out);
}

static int run_command(const char *name, int argc, char **argv)
{
    static char title[32];

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (!strcasecmp(name, commands[i].name)) {
            snprintf(title, sizeof(title), "gctrace %s", commands[i].name);
            argv[0] = title;
            return launch_mirror(commands[i].run(argc, argv));
        }
    }
    say("unknown command '%s'", name);
    usage(stderr);
    return STATUS_WRONG_CALL;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;

    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    progress_init();
    if (!name) {
        usage(stderr);
        return STATUS_WRONG_CALL;
    }
    if (!strcmp(name, "help") && argc > 2)
        return run_command(argv[2], 2, (char *[]){NULL, "--help", NULL});
    if (!strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h"))
        usage(stdout);
    else if (!strcmp(name, "version") || !strcmp(name, "--version") || !strcmp(name, "-V"))
        puts(argp_program_version);
    else
        return run_command(name, argc - 1, argv + 1);
    return finish_output(stdout);
}
