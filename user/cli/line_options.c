#include "cli/line_options.h"

#include "cli/cli.h"

enum {
    OPTION_MIN_PAUSE = 0x400,
    OPTION_EVENTS,
    OPTION_JSON,
};

static error_t parse(int key, char *argument, struct argp_state *state)
{
    struct lines *lines = state->input;

    if (key == OPTION_MIN_PAUSE)
        lines->min_pause_ns = duration_argument(state, "--min-pause", argument);
    else if (key == OPTION_EVENTS)
        lines->events = true;
    else if (key == OPTION_JSON)
        lines->json = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp line_options_parser = {
    .options =
        (const struct argp_option[]){
            {"min-pause", OPTION_MIN_PAUSE, "T", 0,
             "List only the GCs that paused this long; the summary counts all", 0},
            {"events", OPTION_EVENTS, NULL, 0, "List each event too, with its fields", 0},
            {"json", OPTION_JSON, NULL, 0, "Write JSON Lines", 0},
            {0},
        },
    .parser = parse,
};
