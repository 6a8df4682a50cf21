/* Gets the graph of a heap from where it is: a running process, a .nettrace file or a .gcdump file. */
#pragma once

#include "analysis/stacks/pins.h"
#include "heap/graph.h"
#include "run/live.h"

struct heap_source {
    const char *path;  /* of the file; or NULL, and then */
    struct live *live; /* has the process, and its output is open */
    uint32_t lacks;    /* what the graph is to do without */
    FILE *json;        /* for the lines about the trace, or NULL */
    /* What is known of the stacks that pin. A trace with handle events adds to it. The graph points into it.
     */
    struct pins *pins;
    struct heap_graph *graph; /* zeroed; the caller frees it */
    /* Called once the graph is there, while the process's result still is. Returns 0 or -errno. */
    int (*take)(void *context, const struct process_result *process);
    void *context;
};

/* Both return the exit status, and have said what went wrong. The second only records, so it needs no memory
 * for the objects. */
int heap_source_read(const struct heap_source *source);
int heap_source_record(struct live *live);

/* Waits for `live->duration_ns` or a signal, beside a process. With `pins`, it follows the handles that it
 * makes. */
int heap_source_wait(struct live *live, struct pins *pins);
