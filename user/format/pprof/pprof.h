/* Allocation profiles in pprof's format. Protocol buffers that follow each other merge into one, so each
 * process's samples are written when it ends, and only the table of names is kept. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "analysis/result.h"

struct pprof {
    gzFile file;
    struct map strings; /* text -> its index; a frame's location and function have that number too */
    size_t value_count; /* of each sample */
    bool failed;
};

/* Writes to a copy of the stream's descriptor. */
void pprof_begin(struct pprof *pprof, FILE *out, bool live);
void pprof_add(struct pprof *pprof, const struct process_result *process, const struct profile *profile);

/* Returns 0 or -errno. */
int pprof_end(struct pprof *pprof);
