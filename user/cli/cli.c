#include "cli/cli.h"

#include "base/units.h"

#include <stdlib.h>
#include <string.h>

void parse_arguments(const struct argp *parser, int argc, char **argv, void *input)
{
    argp_err_exit_status = STATUS_WRONG_CALL;
    if (argp_parse(parser, argc, argv, ARGP_IN_ORDER, NULL, input))
        exit(STATUS_WRONG_CALL);
}

void wrong_call(const struct argp_state *state, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say_as(state->name, format, arguments);
    va_end(arguments);
    exit(STATUS_WRONG_CALL);
}

uint64_t duration_argument(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t duration_ns;
    struct error error;

    if (parse_duration(text, &duration_ns, &error))
        wrong_call(state, "%s: %s", option, error.text);
    return duration_ns;
}

uint64_t size_argument(const struct argp_state *state, const char *option, const char *text)
{
    uint64_t bytes;
    struct error error;

    if (parse_size(text, &bytes, &error))
        wrong_call(state, "%s: %s", option, error.text);
    return bytes;
}

uint32_t count_argument(const struct argp_state *state, const char *option, const char *text)
{
    if (!positive_number(text))
        wrong_call(state, "%s: '%s' is not a count: give a positive number", option, text);
    return positive_number(text);
}

uint32_t id_argument(const struct argp_state *state, const char *what, const char *text)
{
    if (!positive_number(text))
        wrong_call(state, "'%s' is not a %s id: give one positive number", text, what);
    return positive_number(text);
}

#define OPTION_JSON 0x100

struct plain_call {
    bool json;
    void *child_input;
};

static error_t note_json_flag(int key, char *argument, struct argp_state *state)
{
    struct plain_call *call = state->input;

    if (key == ARGP_KEY_ARG)
        wrong_call(state, "unexpected argument '%s': this command takes none", argument);
    if (key == ARGP_KEY_INIT && call->child_input)
        state->child_inputs[0] = call->child_input;
    if (key != OPTION_JSON)
        return ARGP_ERR_UNKNOWN;
    call->json = true;
    return 0;
}

bool parse_json_flag(const char *purpose, const struct argp *child, void *child_input, int argc, char **argv)
{
    const struct argp_option options[] = {{"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0}, {0}};
    const struct argp_child children[] = {{.argp = child}, {0}};
    struct plain_call call = {.child_input = child_input};

    parse_arguments(
        &(struct argp){.options = options, .parser = note_json_flag, .doc = purpose, .children = children},
        argc, argv, &call);
    return call.json;
}
