#include "unit.h"

#include "heap/snapshot.h"

enum {
    CACHE,
    LEFT,
    RIGHT,
    SHARED,
    OBJECTS
};

/* As a loader would. A static holds a cache, whose two entries share one array. */
static void fill(struct heap_graph *graph)
{
    static const char *const names[] = {"Cache", "Entry", "System.Byte[]"};
    static const struct heap_object objects[OBJECTS] = {
        {40, 0, GEN2}, {24, 1, GEN2}, {24, 1, GEN1}, {1000, 2, GEN1}};
    static const uint32_t first_edges[] = {0, 2, 3, 4, 4, 4};
    static const uint32_t targets[] = {LEFT, RIGHT, SHARED, SHARED};
    struct heap_root root = {.node = CACHE,
                             .group = heap_graph_group(graph, ROOT_STATIC, 0, "Program.s_cache")};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_int_equal(growing_add(graph->types, ((struct graph_type){.name = strdup(names[i])})), 0);
    for (size_t i = 0; i < OBJECTS; i++)
        assert_int_equal(growing_add(graph->objects, objects[i]), 0);
    assert_int_equal(growing_add(graph->roots, root), 0);
    graph->references = ARRAY_SIZE(targets);
    assert_true(heap_graph_reserve_edges(graph, 0));
    memcpy(graph->edges.first_edges, first_edges, sizeof(first_edges));
    memcpy(graph->edges.targets, targets, sizeof(targets));
}

static uint32_t dominator_of(const struct dominator_tree *tree, uint32_t node)
{
    for (uint32_t number = 0; number < tree->count; number++)
        if (tree->nodes[number] == node)
            return tree->nodes[tree->dominators[number]];
    return NO_OBJECT;
}

TEST(a_graph_from_any_loader_gives_retained_sizes_and_keeps_its_dominators)
{
    struct snapshot snapshot = {0};

    fill(&snapshot.graph);
    assert_int_equal(snapshot_finish(&snapshot), 0);

    assert_true(snapshot.complete);
    assert_int_equal(snapshot_type_of(&snapshot, CACHE)->all.retained_bytes, 40 + 24 + 24 + 1000);
    assert_int_equal(snapshot_type_of(&snapshot, LEFT)->all.retained_bytes, 24 + 24);
    assert_int_equal(dominator_of(&snapshot.dominators, SHARED), CACHE);
    assert_int_equal(dominator_of(&snapshot.dominators, RIGHT), CACHE);
    assert_string_equal(snapshot.groups[snapshot.group_numbers[SHARED]]->name, "Program.s_cache");
    snapshot_free(&snapshot);
}

RUN_TESTS(CASE(a_graph_from_any_loader_gives_retained_sizes_and_keeps_its_dominators))
