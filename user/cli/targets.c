#include "cli/targets.h"

#include <string.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "cli/cli.h"

/* Commas, or the white space that `pgrep` and `pidof` put between ids. */
#define PID_SEPARATORS ", \t\r\n"

bool targets_add(struct targets *targets, pid_t pid)
{
    for (size_t i = 0; i < targets->pid_count; i++)
        if (targets->pids[i] == pid)
            return true;
    if (!array_reserve(targets->pids, targets->pid_capacity, targets->pid_count + 1))
        return false;
    targets->pids[targets->pid_count++] = pid;
    return true;
}

static void add_pids(struct argp_state *state, struct targets *targets, char *list)
{
    if (!list[strspn(list, PID_SEPARATORS)])
        wrong_call(state,
                   "-p was given no process id: if a command such as pgrep was to supply it, it found none");
    for (char *item; (item = strsep(&list, PID_SEPARATORS));) {
        if (*item && !targets_add(targets, (pid_t)id_argument(state, "process", item)))
            wrong_call(state, "out of memory");
    }
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct targets *targets = state->input;

    if (key == 'p') {
        add_pids(state, targets, argument);
    } else if (key == ARGP_KEY_ARG && state->quoted && state->next > state->quoted) {
        targets->command = &state->argv[state->next - 1];
        state->next = state->argc;
    } else if (key == ARGP_KEY_ARG && !argument[strspn(argument, "0123456789")]) {
        if (!targets->pid_count)
            wrong_call(state, "'%s' is not an option: for a process, write -p %s", argument, argument);
        add_pids(state, targets, argument); /* as in -p $(pidof dotnet) */
    } else if (key == ARGP_KEY_ARG) {
        wrong_call(state, "'%s' is not an option: put -- before a command to launch, as in `%s -- %s`",
                   argument, state->name, argument);
    } else if (key == ARGP_KEY_END) {
        if (state->quoted && !targets->command)
            wrong_call(state, "no command follows --: give one, or leave out the --");
        if (targets->command && targets->pid_count)
            wrong_call(state, "give either -p or a command to launch, not both");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_option options[] = {
    {"pid", 'p', "PID[,PID...]", 0, "Running processes to take", 0},
    {"process-id", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 0},
    {0},
};

const struct argp targets_parser = {.options = options, .parser = parse};

void targets_free(struct targets *targets)
{
    free(targets->pids);
}
