/* gctrace probes: the public probes, and where they are. */
#pragma once

#include <stdbool.h>

int probes_main(bool json);
