/* The loader for the first walk of the heap in a process's events, as the runtime gives it: by addresses. It
 * does little with each, since the process is paused while they come. */
#pragma once

#include "heap/graph.h"
#include "symbols/identities.h"

struct walked_root {
    uint64_t address;
    struct root_group *group;
    uint64_t handle;
};

struct dependent_handle {
    uint64_t key;
    uint64_t value;
};

struct edge_field {
    uint32_t edge;
    uint16_t field;
};

#define TYPE_CACHE 1024

/* A zeroed walk is ready. */
struct heap_walk {
    enum {
        WALK_AWAITED,
        WALK_IN_GC, /* a full one, which may or may not walk */
        WALK_ENDED,
    } stage;
    uint32_t number;        /* of its GC */
    uint32_t wanted_number; /* 0 for the first GC that walks */
    bool has_hole;
    bool too_large;
    uint32_t next_index[4]; /* of each numbered kind of event */

    struct heap_graph graph; /* so far without edges and roots, and its types without names */
    GROWING(uint64_t, addresses);
    GROWING(uint32_t, first_references); /* for each object */
    uint64_t references_announced;
    GROWING(uint64_t, references);
    GROWING(struct walked_root, roots);
    GROWING(struct walked_root, statics);       /* as the runtime names them, by the field alone */
    GROWING(struct walked_root, class_statics); /* as the probe library does */
    GROWING(struct dependent_handle, dependents);
    GROWING(struct edge_field, edge_fields);
    GROWING(struct walked_root, stack_names); /* for the roots on stacks, in their order */
    bool has_fields;

    struct identities identities;
    struct map type_numbers; /* id -> 1 + its number in the graph */
    struct {
        uint64_t id;
        uint32_t number;
    } type_cache[TYPE_CACHE];
};

/* Returns 0 or -ENOMEM. */
int heap_walk_take(struct heap_walk *walk, const struct event *event);

/* Adds the statics to the roots: with their classes where those are known, or only as the runtime gives them.
 * Returns 0 or -ENOMEM. */
int heap_walk_settle_statics(struct heap_walk *walk, bool with_classes);

bool heap_walk_is_whole(const struct heap_walk *walk);

/* Turns the walk into a graph, and uses it up. `trusted`: the source has told of no loss. `lacks` is what the
 * graph is to do without. Returns 0 or -ENOMEM; after that too, the graph is the caller's to free. */
int heap_walk_load(struct heap_walk *walk, bool trusted, uint32_t lacks, struct heap_graph *graph);

void heap_walk_free(struct heap_walk *walk);
