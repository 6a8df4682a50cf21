/* The methods that have code in a process, as JSON Lines. */
#pragma once

#include <stdio.h>

#include "symbols/identities.h"

void methods_write_json(FILE *out, uint32_t pid, const struct identities *identities);
