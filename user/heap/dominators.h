/* The dominator tree of a graph, by Lengauer and Tarjan's algorithm in its simple form: O(m log n) whatever
 * the shape, and without recursion, since a heap can be one long list. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct graph {
    uint32_t count;
    uint32_t *first_edges; /* for each node and one more: where its edges start in `targets` */
    uint32_t *targets;
};

/* The nodes that the root reaches, numbered so that each comes after its dominator. The root is number 0. */
struct dominator_tree {
    uint32_t count;
    uint32_t *nodes;      /* by number */
    uint32_t *dominators; /* by number: the number of the immediate one */
};

/* It frees the graph's edges as soon as it can, to make room. False without memory. After that too, call
 * dominator_tree_free. */
bool dominator_tree_build(struct dominator_tree *tree, struct graph *graph, uint32_t root);
void dominator_tree_free(struct dominator_tree *tree);

void graph_free_edges(struct graph *graph);

/* Zeroed, with one to spare; or NULL. */
uint32_t *node_array(uint64_t count);
