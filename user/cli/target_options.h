/* The TARGET argument that several commands take. */
#pragma once

#include <argp.h>

#include "run/targets.h"

/* Child parsers, whose input is a struct targets: for all its forms, and for --container and --cgroup alone.
 */
extern const struct argp targets_parser, selection_parser;
