/* The arguments of `gctrace compare`. */
#include "run/commands/compare.h"
#include "cli/cli.h"

enum {
    OPTION_JSON = 0x200,
    OPTION_HTML,
    OPTION_FAIL_IF,
};

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
    {"html", OPTION_HTML, "OUT", 0, "Also write the comparison as a page", 0},
    {"fail-if", OPTION_FAIL_IF, "CONDITION", 0,
     "Exit with 3 on that: worse, 'MEASURE > +N%' or 'MEASURE > VALUE'; it can be given several times", 0},
    {0},
};

static void add_condition(const struct argp_state *state, struct compare_options *arguments, const char *text)
{
    struct error error;

    if (arguments->condition_count == MAX_CONDITIONS)
        wrong_call(state, "--fail-if can be given %d times", MAX_CONDITIONS);
    if (condition_parse(text, &arguments->conditions[arguments->condition_count], &error))
        wrong_call(state, "--fail-if: %s", error.text);
    arguments->condition_texts[arguments->condition_count++] = text;
}

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct compare_options *arguments = state->input;

    if (key == OPTION_JSON)
        arguments->json = true;
    else if (key == OPTION_HTML)
        arguments->page_path = argument;
    else if (key == OPTION_FAIL_IF)
        add_condition(state, arguments, argument);
    else if (key == ARGP_KEY_ARG && state->arg_num < 2)
        arguments->paths[state->arg_num] = argument;
    else if (key == ARGP_KEY_ARG || (key == ARGP_KEY_END && !arguments->paths[1]))
        wrong_call(state,
                   "it takes two .nettrace files: the one from before a change, and the one from after");
    else if (key == ARGP_KEY_END && arguments->json && !strcmp(arguments->page_path ?: "", "-"))
        wrong_call(state, "--json and --html - would both write to standard output: give the page a file");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = options,
    .parser = parse,
    .args_doc = "BEFORE AFTER",
    .doc = "Shows two traces side by side, and says which differences are more than noise. It needs no root."
           "\vExamples:\n"
           "  gctrace compare before.nettrace after.nettrace --html change.html\n"
           "  gctrace compare main.nettrace branch.nettrace --fail-if worse\n"
           "  gctrace compare a.nettrace b.nettrace --fail-if 'pause_p99 > 20ms'",
};

int command_compare(int argc, char **argv)
{
    struct compare_options arguments = {0};

    parse_arguments(&parser, argc, argv, &arguments);
    return compare_main(&arguments);
}
