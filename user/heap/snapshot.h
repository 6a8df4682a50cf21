/* What a graph of the heap comes to: its types with their sizes and retained sizes, and what each root holds.
 */
#pragma once

#include "heap/holders.h"

struct heap_amount {
    uint64_t count;
    uint64_t bytes;
    /* What would be freed with each of the objects, counting once what lies under another of the same type.
     */
    uint64_t retained_bytes;
};

/* Types of one name are one. */
struct heap_type {
    const char *name;
    struct heap_amount all;
    struct heap_amount generations[GEN_UNKNOWN + 1];
    struct heap_amount tracing; /* its objects of ROOT_TRACING, which are in no other amount */
    uint32_t id_count;
    bool is_unknown;
    bool selected; /* by type_query */
};

/* A zeroed snapshot is ready for a loader to fill its graph. */
struct snapshot {
    struct heap_graph graph;
    uint64_t pause_ns;

    /* From snapshot_finish on. Without `complete` there are no edges, and so no retained size and no root's
     * share. */
    bool complete;
    struct holders holders;
    struct dominator_tree dominators;
    struct heap_type total;
    struct heap_type **types; /* most retained first, and then largest */
    size_t type_count;
    struct heap_type **types_by_number; /* the numbers are those in the graph's objects */
    struct root_group **groups;         /* by number */
    size_t group_count;
    uint32_t *group_numbers; /* for each node of the graph: that of the root it is put down to */
    struct map types_by_name;
    bool has_unknown_types;
};

/* Returns 0 or -ENOMEM. */
int snapshot_finish(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

static inline bool snapshot_has_short_names(const struct snapshot *snapshot)
{
    return snapshot->graph.lacks & LACKS_FULL_NAMES;
}

static inline bool snapshot_is_tracing(const struct snapshot *snapshot, uint32_t node)
{
    return snapshot->complete && snapshot->groups[snapshot->group_numbers[node]]->kind == ROOT_TRACING;
}

/* NULL for a node that is no object. */
static inline struct heap_type *snapshot_type_of(const struct snapshot *snapshot, uint32_t node)
{
    return node < snapshot->graph.objects.count
               ? snapshot->types_by_number[snapshot->graph.objects.items[node].type]
               : NULL;
}
