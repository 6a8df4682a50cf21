/* What a graph of the heap comes to: its types with their sizes and retained sizes, the paths to its objects,
 * and what each root retains. */
#pragma once

#include "heap/holders.h"

/* A zeroed snapshot is ready for a loader to fill its graph. */
struct snapshot {
    struct heap_graph graph;

    /* From snapshot_finish on, which uses up the graph's edges. Without `complete` there were none, and so
     * there is no path, no retained size and no root's share. */
    bool complete;
    struct heap_types types; /* most retained first, and then largest */
    struct heap_type total;
    struct holders holders;
    struct dominator_tree dominators;
    struct root_group **groups; /* by number */
    size_t group_count;
    uint32_t *group_numbers; /* for each node of the graph: that of the root that retains it */
};

/* Returns 0 or -ENOMEM. */
int snapshot_finish(struct snapshot *snapshot);
/* Frees what grows with the number of objects. The types, the paths and the roots' groups stay. */
void snapshot_drop_objects(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

static inline bool snapshot_has_short_names(const struct snapshot *snapshot)
{
    return snapshot->graph.lacks & LACKS_FULL_NAMES;
}

static inline bool snapshot_is_tracing(const struct snapshot *snapshot, uint32_t node)
{
    return node < snapshot->graph.objects.count &&
           snapshot->graph.objects.items[node].generation == GEN_TRACING;
}

/* NULL for a node that is no object. */
static inline struct heap_type *snapshot_type_of(const struct snapshot *snapshot, uint32_t node)
{
    return node < snapshot->graph.objects.count
               ? snapshot->types.by_number[snapshot->graph.objects.items[node].type].type
               : NULL;
}
