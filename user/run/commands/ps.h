/* gctrace ps: the .NET processes, where they run, and whether they can be traced. */
#pragma once

#include "target/selection.h"

int ps_main(const struct selection *selection, bool json);
