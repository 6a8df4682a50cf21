/* A profile as folded stacks, which flame graph tools read. */
#pragma once

#include <stdio.h>

#include "analysis/stacks/profile.h"

void folded_write(FILE *out, const struct profile *profile);
