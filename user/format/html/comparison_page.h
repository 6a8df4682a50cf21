/* Two traces side by side, on a page. */
#pragma once

#include <stdio.h>

#include "analysis/compare/differences.h"

/* Returns 0 or -errno. */
int comparison_page_write(FILE *out, const struct comparison *comparison);
