/* gctrace enable and gctrace disable: change provider state in a running trace's map, and wait until the
 * runtimes have it. */
#pragma once

#include "gctrace/providers.h"
#include "run/targets.h"

struct toggle_options {
    bool enabling;
    bool named[PROVIDER_COUNT];
    struct provider_state providers[PROVIDER_COUNT];
    struct targets targets;
    uint32_t pid;      /* the one that is being changed, or 0 for every target */
    uint32_t trace_id; /* 0 for the only one there is */
};

int toggle_main(struct toggle_options *change);
