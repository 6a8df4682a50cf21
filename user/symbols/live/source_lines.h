/* Finds the file and line of each managed return address whose assembly has a portable PDB, and adds an
 * EVENT_SourceLine for it. */
#pragma once

#include "symbols/live/process_code.h"

/* A zeroed struct is ready. */
struct source_lines {
    struct map seen;                    /* addresses */
    GROWING(struct call_site, waiting); /* for their method or its module to be described */
    uint64_t retried_ns;
    struct map assemblies; /* struct code_file * -> struct assembly */
    size_t pdb_bytes;
};

/* Both return what the sink does. `allocated` is the name of the type, if the call is to the allocator
 * itself. */
int source_lines_note(struct source_lines *lines, struct process_code *code, struct event_origin origin,
                      uint64_t return_address, struct utf16 allocated);
/* Tries again those that wait, at most once a second unless `at_once`. */
int source_lines_retry(struct source_lines *lines, struct process_code *code, struct event_origin origin,
                       bool at_once);

void source_lines_free(struct source_lines *lines);
