/* Finds for each object one shortest way to it from a root. */
#pragma once

#include "heap/graph.h"

#define HELD_BY_ROOT 0x80000000U

struct holders {
    /* For each node but the last: the node before it on its way, or HELD_BY_ROOT with a root group's number.
     */
    uint32_t *of;
    uint32_t *order; /* those nodes, each after its holder */
};

/* The types by which the objects of ROOT_TRACING are known, by their numbers; MAX_HEAP_TYPES for none. */
struct tracing_types {
    uint32_t event_source;
    uint32_t dynamic_resolver;
};

/* It also gives the graph's last node its edges, and roots whatever no root reaches. False without memory;
 * after that too, call holders_free. */
bool holders_find(struct holders *holders, struct heap_graph *heap, struct tracing_types tracing);
void holders_free(struct holders *holders);
