#include "cli/live_options.h"

#include "cli/cli.h"
#include "cli/target_options.h"
#include "source/bpf/kernel.h"

#include <string.h>

enum {
    OPTION_RING_SIZE = 0x100,
    OPTION_NO_BPF,
    OPTION_LOG,
    OPTION_FORCE,
    OPTION_NO_STACKS,
};

static uint32_t ring_size_argument(const struct argp_state *state, const char *text)
{
    uint64_t bytes = size_argument(state, "--ring-size", text);
    struct error error;

    if (kernel_check_ring_size(bytes, &error))
        wrong_call(state, "--ring-size: %s", error.text);
    return (uint32_t)bytes;
}

static error_t parse_core(int key, char *argument, struct argp_state *state)
{
    struct live *live = state->input;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &live->targets;
        return 0;
    case 'd':
        live->duration_ns = duration_argument(state, "--duration", argument);
        if (!live->duration_ns)
            wrong_call(state,
                       "--duration: '%s' is no time at all: leave the option out to trace until Ctrl-C",
                       argument);
        return 0;
    case OPTION_RING_SIZE:
        live->trace.options.ring_bytes = ring_size_argument(state, argument);
        return 0;
    case OPTION_NO_BPF:
        if (!live->trace.options.takes_unlinked)
            wrong_call(state, "--no-bpf is not for this command: leave it out, and use sudo");
        live->trace.no_bpf = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_option core_options[] = {
    {"duration", 'd', "T", 0,
     "Stop tracing after this long, such as 30s or 00:05:00; a launched command runs on", 0},
    {"ring-size", OPTION_RING_SIZE, "SIZE", 0,
     "Kernel buffer for events, 128K to 1G (default 8M; 16M for heap, 64M with --live)", 0},
    {"no-bpf", OPTION_NO_BPF, NULL, 0, "Need no root, and show less; not for rundown and collect", 0},
    {0},
};

const struct argp live_core_parser = {.options = core_options,
                                      .parser = parse_core,
                                      .children =
                                          (const struct argp_child[]){{.argp = &targets_parser}, {0}}};

static error_t parse_outputs(int key, char *argument, struct argp_state *state)
{
    struct live *live = state->input;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = live;
    else if (key == OPTION_LOG)
        live->log_path = argument;
    else if (key == 'o' && !strcmp(argument, "-"))
        wrong_call(state, "-o takes a file's name; for a pipe, write -o /dev/stdout --log FILE");
    else if (key == 'o')
        live->capture.path = argument;
    else if (key == OPTION_FORCE)
        live->capture.force = true;
    else if (key == OPTION_NO_STACKS)
        live->capture.no_stacks = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp_option output_options[] = {
    {"log", OPTION_LOG, "FILE", 0, "Write the results to FILE, apart from a launched command's output", 0},
    {"output", 'o', "FILE", 0,
     "Also record to a .nettrace file; further processes get FILE with their pid in it", 0},
    {"force", OPTION_FORCE, NULL, 0, "Let -o replace a file that exists", 0},
    {"no-stacks", OPTION_NO_STACKS, NULL, 0,
     "With run: take no stacks and no method names, which is cheapest", 0},
    {0},
};

const struct argp live_parser = {.options = output_options,
                                 .parser = parse_outputs,
                                 .children = (const struct argp_child[]){{.argp = &live_core_parser}, {0}}};

bool live_takes_for_file(const struct argp_state *state, const char *argument)
{
    return !state->quoted && argument[strspn(argument, "0123456789")];
}

void live_refuse_options(const struct argp_state *state, const struct live *live, const char *path)
{
    if (live->targets.pid_count || live->targets.selection.selectors.count || live->targets.command ||
        live->duration_ns || live->capture.path || live->log_path)
        wrong_call(state,
                   "'%s' is taken for a file to read, which goes with no option of a live trace; put -- "
                   "before a command",
                   path);
}

void live_require_running(const struct argp_state *state, const struct live *live, bool only_one)
{
    if (!live->targets.pid_count || live->targets.command)
        wrong_call(state, "it needs a running process: give -p PID");
    if (only_one && live->targets.pid_count > 1)
        wrong_call(state, "it takes one process at a time: run it for each, with -p %d, -p %d and so on",
                   live->targets.pids[0], live->targets.pids[1]);
}
