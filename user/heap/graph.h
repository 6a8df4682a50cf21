/* Turns a whole walk into a graph, and finds for each object one shortest way to it from a root. */
#pragma once

#include "heap/dominators.h"
#include "heap/walk.h"

#define HELD_BY_ROOT 0x80000000U

/* The nodes are the walk's objects, then one for each dependent handle, between its key and its value, and
 * last one that refers to whatever the roots do. */
struct heap_graph {
    struct graph graph;
    uint32_t object_count;
    /* For each node but the last: the node before it on its way, or HELD_BY_ROOT with a root group's number.
     */
    uint32_t *holders;
    uint32_t *order; /* those nodes, each after its holder */
};

/* The types by which the objects of ROOT_TRACING are known, by their numbers; MAX_HEAP_TYPES for none. */
struct tracing_types {
    uint32_t event_source;
    uint32_t dynamic_resolver;
};

/* Uses up the walk's addresses and references. False without memory; after that too, call heap_graph_free. */
bool heap_graph_build(struct heap_graph *heap, struct heap_walk *walk, struct tracing_types tracing);
void heap_graph_free(struct heap_graph *heap);
