/* Gives each object one path from a root, and so one holder.
 *
 * A path is a shortest one from the most lasting kind of root, but for long chains of objects of one type.
 * Those are followed only when statics, handles and stacks lead to nothing else, and then to the end. So a
 * list that many enter in the middle goes whole to its first holder, and what also has a holder outside the
 * list stays with that. */
#pragma once

#include "heap/paths.h"

struct holders {
    struct paths paths;
    uint32_t *step_numbers; /* for each node but the last */
};

/* It also gives the graph's last node its edges, roots whatever no root reaches, and marks the objects of
 * ROOT_TRACING. False without memory; after that too, call holders_free. */
bool holders_find(struct holders *holders, struct heap_graph *heap, const struct heap_types *types);
void holders_free(struct holders *holders);

static inline struct path_step *holders_step(const struct holders *holders, uint64_t node)
{
    return holders->paths.steps.items[holders->step_numbers[node] - 1];
}

#define EVENT_SOURCE_TYPE "System.Diagnostics.Tracing.NativeRuntimeEventSource"
