/* The options that shape the line-by-line output, which `run` and `report` share. */
#pragma once

#include <argp.h>

#include "view/lines.h"

/* A child parser for --min-pause, --events and --json, whose input is a struct lines. */
extern const struct argp line_options_parser;
