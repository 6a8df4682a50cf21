/* The arguments of `gctrace agent`. */
#include "agent/agent.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/live_options.h"

enum {
    OPTION_LISTEN = 0x200,
    OPTION_NO_CAUSES,
    OPTION_NO_RECORDER,
    OPTION_OVER,
    OPTION_FOLDER,
    OPTION_WINDOW,
    OPTION_INTERVAL,
    OPTION_MEMORY,
    OPTION_DISK,
    OPTION_SNAPSHOT,
    OPTION_STACKS,
};

static const struct argp_option options[] = {
    {"listen", OPTION_LISTEN, "ADDR:PORT", 0,
     "Where to serve /metrics and /healthz (default " DEFAULT_LISTEN "); :PORT means every address", 0},
    {"no-causes", OPTION_NO_CAUSES, NULL, 0,
     "Do not watch the scheduler and reclaim for the cause of each pause", 0},
    {NULL, 0, NULL, 0, "The flight recorder:", 1},
    {"record-over", OPTION_OVER, "T", 0, "Write a capture after a pause this long (default 1s)", 0},
    {"record-dir", OPTION_FOLDER, "DIR", 0, "Where to write captures (default " DEFAULT_FOLDER ")", 0},
    {"record-window", OPTION_WINDOW, "T", 0, "How far back a capture goes, memory permitting (default 1m)",
     0},
    {"record-interval", OPTION_INTERVAL, "T", 0,
     "The least time between captures of one process's pauses, unless they double (default 1m)", 0},
    {"record-memory", OPTION_MEMORY, "SIZE", 0,
     "Memory for all recent events (default 32M, or 128M with stacks)", 0},
    {"record-disk", OPTION_DISK, "SIZE", 0, "Remove the oldest captures to stay under this (default 512M)",
     0},
    {"record-stacks", OPTION_STACKS, NULL, 0, "Also keep allocation samples with their stacks", 0},
    {"snapshot-at", OPTION_SNAPSHOT, "PERCENT", 0,
     "Take one snapshot of a heap whose objects bring its container to this share of its limit, such as 85%",
     0},
    {"no-record", OPTION_NO_RECORDER, NULL, 0, "Keep no events and write no captures", 0},
    {0},
};

static uint64_t budget_argument(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t bytes = size_argument(state, option, text);

    if (bytes < MIB)
        wrong_call(state, "%s: '%s' is too little for a capture: give 1M or more", option, text);
    return bytes;
}

static double share_argument(const struct argp_state *state, const char *text)
{
    double share;
    struct error error;

    if (parse_share(text, &share, &error))
        wrong_call(state, "--snapshot-at: %s", error.text);
    return share;
}

static void parse_recorder_option(int key, char *argument, const struct argp_state *state)
{
    struct agent *agent = state->input;
    struct recorder *recorder = &agent->recorder;

    agent->has_recorder_option = true;
    if (key == OPTION_OVER)
        recorder->over_ns = duration_argument(state, "--record-over", argument);
    else if (key == OPTION_FOLDER)
        recorder->archive.folder = argument;
    else if (key == OPTION_WINDOW)
        recorder->window_ns = duration_argument(state, "--record-window", argument);
    else if (key == OPTION_INTERVAL)
        recorder->interval_ns = duration_argument(state, "--record-interval", argument);
    else if (key == OPTION_MEMORY)
        recorder->max_bytes = budget_argument(state, "--record-memory", argument);
    else if (key == OPTION_DISK)
        recorder->archive.max_bytes = budget_argument(state, "--record-disk", argument);
    else if (key == OPTION_SNAPSHOT)
        recorder->snapshot_share = share_argument(state, argument);
    else
        agent->stacks = true;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct agent *agent = state->input;
    struct error error;

    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &agent->live;
    else if (key == OPTION_LISTEN && endpoint_parse(&agent->endpoint, argument, &error))
        wrong_call(state, "--listen: %s", error.text);
    else if (key == OPTION_NO_CAUSES)
        agent->live.trace.options.causes = false;
    else if (key == OPTION_NO_RECORDER)
        agent->no_recorder = true;
    else if (key >= OPTION_OVER && key <= OPTION_STACKS)
        parse_recorder_option(key, argument, state);
    else if (key == ARGP_KEY_END && agent->no_recorder && agent->has_recorder_option)
        wrong_call(
            state,
            "--no-record leaves the --record options and --snapshot-at nothing to do: give one or the other");
    else if (key != OPTION_LISTEN)
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "[TARGET]",
    .doc = "Traces every .NET process, or the targets, as they come and go, and serves Prometheus metrics. "
           "It keeps "
           "each one's recent events, and writes them to a capture after a long pause, an OOM kill or "
           "SIGUSR1. A "
           "process opts out with " OPT_OUT_VARIABLE "=1."
           "\vExamples:\n"
           "  sudo gctrace agent\n"
           "  sudo gctrace agent --listen :9477 --record-over 200ms --record-dir captures\n"
           "  sudo systemctl kill --kill-whom=main -s USR1 gctrace",
    .children = (const struct argp_child[]){{.argp = &live_core_parser}, {0}},
};

int command_agent(int argc, char **argv)
{
    static struct agent agent;

    if (agent_init(&agent))
        return STATUS_FAILED;
    agent.live.trace.options.takes_unlinked = true;
    parse_arguments(&parser, argc, argv, &agent);
    return agent_main(&agent);
}
