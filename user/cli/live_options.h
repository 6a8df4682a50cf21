/* The options that the commands with a live trace share. */
#pragma once

#include <argp.h>

#include "run/live.h"

/* Child parsers, whose input is a struct live: for TARGET, --duration and --ring-size, and for --log and -o
 * too. */
extern const struct argp live_core_parser, live_parser;

/* For a command that can also read a file: whether an argument is that file's name, and not a target. */
bool live_takes_for_file(const struct argp_state *state, const char *argument);

/* Ends the program if an option of a live trace was given along with that file. */
void live_refuse_options(const struct argp_state *state, const struct live *live, const char *path);

/* Ends the program unless the targets are running processes, and one at most if `only_one`. */
void live_require_running(const struct argp_state *state, const struct live *live, bool only_one);
