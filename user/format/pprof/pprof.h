/* Allocation profiles in pprof's format. Protocol buffers that follow each other merge into one, so each
 * process's samples are written when it ends, and only the table of names is kept. */
#pragma once

#include <stdio.h>
#include <zlib.h>

#include "analysis/result.h"

struct pprof {
    gzFile file;
    struct map strings;   /* text -> its index */
    struct map functions; /* these three: what tells one apart -> its id */
    struct map mappings;
    struct map locations;
    size_t value_count; /* of each sample */
    bool failed;
};

/* Writes to a copy of the stream's descriptor. */
void pprof_begin(struct pprof *pprof, FILE *out, bool live);
/* The profile must have kept its paths. */
void pprof_add(struct pprof *pprof, const struct process_result *process, const struct profile *profile);

/* Returns 0 or -errno. */
int pprof_end(struct pprof *pprof);
