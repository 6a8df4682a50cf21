/* What is to be shown of a heap snapshot. */
#pragma once

#include <stdio.h>

#include "analysis/result.h"
#include "base/units.h"
#include "heap/growth.h"
#include "heap/suspects/suspects.h"
#include "heap/type_paths.h"

struct heap_report {
    const struct process_result *process;
    const struct snapshot *snapshot;
    const struct suspects *suspects;
    const struct type_paths *paths; /* NULL unless asked for, like the next */
    const struct growth *growth;
    bool selects; /* --why was given, whether or not it selected any type */
    size_t top;   /* how many rows each table of the text has, and how many paths either form */
};

/* Why the snapshot is not complete. */
const char *heap_flaw_words(const struct heap_report *report);

/* The lines that introduce it. Text from the target is as text_show writes it. */
void heap_write_totals(FILE *out, const struct heap_report *report);

/* As in "pinning handle" or "static Class.field"; for the caller to free, or NULL without memory. */
char *root_words(const struct root_group *root);
