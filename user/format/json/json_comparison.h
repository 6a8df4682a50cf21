/* Two traces side by side, as JSON Lines. */
#pragma once

#include <stdio.h>

#include "analysis/compare/differences.h"

void comparison_write_json(FILE *out, const struct comparison *comparison);
