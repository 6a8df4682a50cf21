/* Reads and writes .gcdump files (src/HeapDump/GCHeapDump.cs and src/MemoryGraph in microsoft/perfview).
 *
 * Such a file has a table of types, and for each node its type, size, references and address. Roots are nodes
 * too: a tree of them hangs from one, and their types have names in brackets, such as [static var
 * Class.field]. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "heap/graph.h"

#define GCDUMP_SUFFIX ".gcdump"
#define GCDUMP_HEAD_BYTES 256

struct gcdump_process {
    uint32_t pid;
    char *name; /* NULL if unknown */
};

struct gcdump_origin {
    uint32_t pid;
    const char *name; /* may be NULL */
    uint64_t time_ns;
};

/* By the file's first bytes. */
bool gcdump_is(struct cursor head);

/* Fills in a zeroed graph, which does without `lacks` and what the format lacks. Returns 0 or -errno. After
 * that too, the caller frees the graph and the process's name. */
int gcdump_read(struct cursor file, uint32_t lacks, struct heap_graph *graph, struct gcdump_process *process,
                struct error *error);

/* Of a graph without a flaw, as its loader has left it. Returns 0 or -errno; a failure to write shows in
 * `out`. */
int gcdump_write(FILE *out, const struct heap_graph *graph, const struct gcdump_origin *origin,
                 struct error *error);
