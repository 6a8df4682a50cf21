/* Keeps a process's collections in a temporary file, for outputs that can start only at the end. A trace with
 * millions of them then needs no more memory than one with ten. */
#pragma once

#include <stdio.h>

#include "analysis/collections.h"

/* A zeroed spool is empty. */
struct spool {
    FILE *file;
    char *buffer;
};

/* Both return 0 or -errno. */
int spool_add(struct spool *spool, const struct collection *collection);
int spool_each(struct spool *spool, int (*visit)(void *context, const struct collection *collection),
               void *context);

void spool_free(struct spool *spool);
