/* Keeps a process's collections in a temporary file, for outputs that can start only at the end. A trace with
 * millions of them then needs no more memory than one with ten. */
#pragma once

#include <stdio.h>

#include "analysis/gc/collections.h"

/* A zeroed log is empty. */
struct gc_log {
    FILE *file;
    char *buffer;
    uint64_t least_pause_ns; /* shorter ones are left out */
    bool keeps_words;
};

/* Both return 0 or -errno. A collection comes back with its cause and breakdown, and in place of the evidence
 * with any `logged_words`. */
int gc_log_add(struct gc_log *log, const struct collection *collection);
int gc_log_each(const struct gc_log *log, int (*visit)(void *context, const struct collection *collection),
                void *context);

void gc_log_free(struct gc_log *log);
