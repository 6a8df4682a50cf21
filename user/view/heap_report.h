/* What is to be shown of a heap snapshot. */
#pragma once

#include "analysis/result.h"
#include "heap/growth.h"
#include "heap/paths.h"

struct heap_report {
    const struct process_result *process;
    const struct snapshot *snapshot;
    const struct root_paths *paths; /* NULL unless asked for, like the next */
    const struct growth *growth;
    bool selects; /* --why was given, whether or not it selected any type */
    size_t top;   /* how many rows each table of the text has, and how many paths either form */
};

/* Why the snapshot is not complete. */
const char *heap_flaw_words(const struct heap_report *report);
