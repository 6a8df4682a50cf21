#include "unit.h"

#include <stdlib.h>

#include "heap/dominators.h"
#include "heap/walk/addresses.h"

#define MAX_NODES 60
#define MAX_DEGREE 4

/* The nodes that node 0 reaches without passing `removed`, as bits. */
static uint64_t reached_without(const struct graph *graph, uint32_t removed)
{
    uint64_t reached = removed != 0;

    for (uint64_t before = 0; before != reached;) {
        before = reached;
        for (uint32_t node = 0; node < graph->count; node++)
            for (uint32_t edge = graph->first_edges[node];
                 reached >> node & 1 && edge < graph->first_edges[node + 1]; edge++)
                reached |= (uint64_t)(graph->targets[edge] != removed) << graph->targets[edge];
    }
    return reached;
}

TEST(a_node_dominates_just_what_its_removal_cuts_off)
{
    uint32_t first_edges[MAX_NODES + 1] = {0};
    uint32_t targets[MAX_NODES * MAX_DEGREE] = {0};
    uint64_t seed = 6;

    for (int round = 0; round < 5000; round++) {
        struct graph graph = {1 + (uint32_t)random_below(&seed, MAX_NODES), first_edges, targets};
        uint64_t degrees = 2 + random_below(&seed, MAX_DEGREE - 1);
        uint64_t dominated[MAX_NODES] = {0};
        struct graph copy = {graph.count, node_array(MAX_NODES), node_array(ARRAY_SIZE(targets))};
        struct dominator_tree tree;

        /* Edges to the next node make the deep trees that random ones seldom do. */
        for (uint32_t node = 0, edges = 0; node < graph.count; first_edges[++node] = edges)
            for (uint64_t left = random_below(&seed, degrees) + round % 2; left; left--)
                targets[edges++] =
                    (uint32_t)(random_below(&seed, 3) ? random_next(&seed) : node + 1) % graph.count;
        memcpy(copy.first_edges, first_edges, sizeof(first_edges));
        memcpy(copy.targets, targets, sizeof(targets));
        assert_true(dominator_tree_build(&tree, &copy, 0));
        for (uint32_t number = tree.count; number--;) {
            dominated[number] |= 1ULL << tree.nodes[number];
            assert_int_equal(dominated[number], reached_without(&graph, MAX_NODES) &
                                                    ~reached_without(&graph, tree.nodes[number]));
            dominated[tree.dominators[number]] |= dominated[number];
        }
        dominator_tree_free(&tree);
    }
}

/* This shape takes quadratic time in the algorithms that walk up the tree for each node. */
TEST(a_long_list_whose_end_shares_many_leaves_with_the_root)
{
    const uint32_t length = 1000000;
    struct graph graph = {2 * length, node_array(2ULL * length), node_array(3ULL * length)};
    struct dominator_tree tree;
    uint32_t edges = 0;

    for (uint32_t node = 0; node < graph.count; graph.first_edges[++node] = edges) {
        if (node + 1 < length)
            graph.targets[edges++] = node + 1;
        for (uint32_t leaf = length; leaf < graph.count && (node == 0 || node + 1 == length); leaf++)
            graph.targets[edges++] = leaf;
    }
    assert_true(dominator_tree_build(&tree, &graph, 0));
    assert_int_equal(tree.count, graph.count);
    for (uint32_t number = 1; number < tree.count; number++)
        assert_int_equal(tree.nodes[tree.dominators[number]],
                         tree.nodes[number] < length ? tree.nodes[number] - 1 : 0);
    dominator_tree_free(&tree);
}

TEST(every_address_finds_its_object_and_no_other_finds_any)
{
    static uint64_t addresses[200000];
    struct address_index index;
    uint64_t seed = 7;

    for (uint32_t i = 0; i < ARRAY_SIZE(addresses); i++)
        addresses[i] =
            i % 5000 ? addresses[i - 1] + 24 + (random_below(&seed, 8) << 3 * (1 + random_below(&seed, 4)))
                     : (i / 5000 * 7 % 40 + 1ULL) << 32;
    assert_true(address_index_build(&index, addresses, ARRAY_SIZE(addresses)));
    for (int round = 0; round < 500000; round++) {
        uint32_t object = (uint32_t)random_below(&seed, ARRAY_SIZE(addresses));

        assert_int_equal(address_index_find(&index, addresses[object]), object);
        assert_int_equal(address_index_find(&index, addresses[object] + 8), NO_OBJECT);
    }
    free(index.runs);
}

RUN_TESTS(CASE(a_node_dominates_just_what_its_removal_cuts_off),
          CASE(a_long_list_whose_end_shares_many_leaves_with_the_root),
          CASE(every_address_finds_its_object_and_no_other_finds_any))
