/* gctrace status: the running traces, as their pinned maps show them. */
#pragma once

#include "target/selection.h"

int status_main(const struct selection *selection, bool json);
