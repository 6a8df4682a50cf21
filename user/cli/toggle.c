/* The arguments of `gctrace enable` and `gctrace disable`. */
#include "run/commands/toggle.h"
#include "cli/cli.h"
#include "cli/target_options.h"
#include "clr/spec.h"

static const struct argp_option options[] = {
    {"pid", 'p', "PID", 0, "Change it for this process alone", 0},
    {"trace", 't', "ID", 0, "The trace to change, as `gctrace status` lists it, if there are several", 0},
    {0},
};

static const struct argp_child children[] = {{.argp = &selection_parser}, {0}};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct toggle_options *change = state->input;
    struct error error;

    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &change->targets;
        return 0;
    case 'p':
        if (!targets_add(&change->targets, (pid_t)id_argument(state, "process", argument)))
            wrong_call(state, "out of memory");
        return 0;
    case 't':
        change->trace_id = id_argument(state, "trace", argument);
        return 0;
    case ARGP_KEY_ARG:
        if (change->enabling ? spec_parse(argument, change->providers, &error)
                             : spec_parse_names(argument, change->named, &error))
            wrong_call(state, "%s", error.text);
        for (int provider = 0; provider < PROVIDER_COUNT; provider++)
            change->named[provider] |= change->providers[provider].enabled != 0;
        return 0;
    case ARGP_KEY_NO_ARGS:
        wrong_call(state, "no provider is named: write, for example, `%s runtime%s`", state->name,
                   change->enabling ? ":gc:verbose" : "");
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int toggle(const struct argp *parser, int argc, char **argv, bool enabling)
{
    struct toggle_options change = {.enabling = enabling, .targets.only_present = true};

    parse_arguments(parser, argc, argv, &change);
    return toggle_main(&change);
}

int command_enable(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .children = children,
        .args_doc = "SPEC",
        .doc = "Replaces the keywords and level of the providers in SPEC, in a running trace, and returns "
               "when the "
               "runtime has them. SPEC is Name[:Keywords[:Level]], comma-separated."
               "\vExamples:\n"
               "  sudo gctrace enable runtime:gc:verbose\n"
               "  sudo gctrace enable runtime:gc+loader,private -p 4242",
    };

    return toggle(&parser, argc, argv, true);
}

int command_disable(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse,
        .children = children,
        .args_doc = "PROVIDER",
        .doc = "Turns a provider (runtime, rundown, stress or private) off in a running trace. The runtime "
               "stops "
               "producing its events unless someone else wants them."
               "\vExample:\n"
               "  sudo gctrace disable private -p 4242",
    };

    return toggle(&parser, argc, argv, false);
}
