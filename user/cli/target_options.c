#include "cli/target_options.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"

enum {
    OPTION_CONTAINER = 0x500,
    OPTION_CGROUP,
};

static void resolve(const struct argp_state *state, struct targets *targets)
{
    if (targets->pid_count || targets->command)
        wrong_call(state,
                   "--container and --cgroup go with neither -p nor a command: give one kind of target");
    if (targets_resolve(targets))
        exit(STATUS_FAILED);
}

static error_t parse_selection(int key, char *argument, struct argp_state *state)
{
    struct targets *targets = state->input;
    struct error error;

    if (key == OPTION_CONTAINER || key == OPTION_CGROUP) {
        if (selection_add(&targets->selection, key == OPTION_CGROUP ? SELECT_CGROUP : SELECT_CONTAINER,
                          argument, &error))
            wrong_call(state, "%s", error.text);
    } else if (key == ARGP_KEY_END && targets->selection.selectors.count) {
        resolve(state, targets);
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp selection_parser = {
    .options =
        (const struct argp_option[]){
            {"container", OPTION_CONTAINER, "ID[,ID...]", 0,
             "The .NET processes of a container, by its id, its name or its pod's", 0},
            {"cgroup", OPTION_CGROUP, "PATH", 0, "The .NET processes of a cgroup and those below it", 0},
            {0},
        },
    .parser = parse_selection,
};

static void add_pids(struct argp_state *state, struct targets *targets, char *list)
{
    if (!list[strspn(list, LIST_SEPARATORS)])
        wrong_call(state,
                   "-p was given no process id: if a command such as pgrep was to supply it, it found none");
    for (char *item; (item = strsep(&list, LIST_SEPARATORS));) {
        if (*item && !targets_add(targets, (pid_t)id_argument(state, "process", item)))
            wrong_call(state, "out of memory");
    }
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct targets *targets = state->input;

    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = targets;
    } else if (key == 'p') {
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

const struct argp targets_parser = {.options = options,
                                    .parser = parse,
                                    .children =
                                        (const struct argp_child[]){{.argp = &selection_parser}, {0}}};
