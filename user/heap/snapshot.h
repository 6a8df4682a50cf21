/* What a walk of the heap comes to: its types with their sizes and retained sizes, and what each root holds.
 */
#pragma once

#include "heap/graph.h"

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

/* What a snapshot does without, so as to be compared with one that lacks it. */
enum {
    LACKS_FULL_NAMES = 0x1,   /* statics' classes, and what types are nested in */
    LACKS_EVENT_SOURCE = 0x2, /* that type's name, by which ROOT_TRACING is found */
};

/* A zeroed snapshot is ready for its walk. */
struct snapshot {
    struct heap_walk walk;
    uint64_t pause_ns;
    uint32_t lacks; /* snapshot_finish adds what its own walk does */

    /* From snapshot_finish on. Without `complete` there is no graph, and so no retained size and no root's
     * share. */
    bool complete;
    struct heap_graph graph;
    struct heap_type total;
    struct heap_type **types; /* most retained first, and then largest */
    size_t type_count;
    struct heap_type **types_by_number; /* the numbers are those in the walk's objects */
    struct root_group **groups;         /* by number */
    size_t group_count;
    uint32_t *group_numbers; /* for each node of the graph: that of the root it is put down to */
    struct map types_by_name;
    bool has_unknown_types;
};

/* `trusted`: the source has told of no loss. Returns 0 or -ENOMEM. */
int snapshot_finish(struct snapshot *snapshot, bool trusted);
void snapshot_free(struct snapshot *snapshot);

static inline bool snapshot_has_short_names(const struct snapshot *snapshot)
{
    return snapshot->lacks & LACKS_FULL_NAMES;
}

static inline bool snapshot_is_tracing(const struct snapshot *snapshot, uint32_t node)
{
    return snapshot->complete && snapshot->groups[snapshot->group_numbers[node]]->kind == ROOT_TRACING;
}

/* NULL for a node that is no object. */
static inline struct heap_type *snapshot_type_of(const struct snapshot *snapshot, uint32_t node)
{
    return node < snapshot->walk.objects.count
               ? snapshot->types_by_number[snapshot->walk.objects.items[node].type]
               : NULL;
}
