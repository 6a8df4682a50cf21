/* A .gcdump file, and all that is made of its graph. */
#include <stdlib.h>

#include "analysis/result.h"
#include "fuzz.h"
#include "heap/gcdump/gcdump.h"
#include "heap/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct snapshot snapshot = {0};
    struct gcdump_process process = {0};

    if (!gcdump_read(cursor_over(bytes, size), 0, &snapshot.graph, &process, &(struct error){0}))
        through_every_heap_output(&snapshot, &(struct process_result){.description.command = process.name});
    snapshot_free(&snapshot);
    free(process.name);
    return 0;
}
