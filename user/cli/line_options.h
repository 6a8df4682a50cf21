/* The options that shape the line-by-line output, which `run` and `report` share. */
#pragma once

#include <argp.h>

#include "output/lines.h"

struct line_options {
    struct lines lines;
    bool json;
};

/* A child parser for --min-pause, --events and --json, whose input is a struct line_options. */
extern const struct argp line_options_parser;

struct observer line_options_observer(struct line_options *options, FILE *out);
