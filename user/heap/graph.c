#include "heap/graph.h"

#include "base/scope.h"

ENUM_NAMES(root_kind_names, "static", "thread-static", "handle", "stack", "tracing", "finalizer",
           "dependent-handle", "other");
ENUM_NAMES(root_flag_names, "pinning", "weak", "interior", "ref-counted");
ENUM_NAMES(heap_generation_names, "gen0", "gen1", "gen2", "loh", "poh", "other");

struct root_group *heap_graph_group(struct heap_graph *graph, enum root_kind kind, uint32_t flags,
                                    const char *name)
{
    SCOPED_MEMORY char *key = NULL;
    int length = asprintf(&key, "%c%c%s", 'a' + kind, 'a' + flags, name);
    struct root_group *group =
        length < 0 ? NULL : map_get_key(&graph->groups, key, (size_t)length + 1, sizeof(*group));
    size_t size;

    if (group && !group->name)
        *group = (struct root_group){(uint32_t)map_count(&graph->groups) - 1,
                                     kind,
                                     flags,
                                     (const char *)map_key_of(group, &size) + 2,
                                     0,
                                     0,
                                     0};
    return group;
}

bool heap_graph_reserve_edges(struct heap_graph *graph, uint64_t dependent_handles)
{
    uint64_t count = graph->objects.count + dependent_handles + 1;
    /* Any node can turn out to need a root of its own. Room that is never written takes no memory. */
    uint64_t most_edges = graph->references + 2 * dependent_handles + graph->roots.count + count + 1;

    if (count > INT32_MAX || most_edges >= UINT32_MAX)
        return false;
    graph->edges = (struct graph){(uint32_t)count, node_array(count), node_array(most_edges)};
    return graph->edges.first_edges && graph->edges.targets;
}

void heap_graph_free(struct heap_graph *graph)
{
    for (size_t i = 0; i < graph->types.count; i++)
        free(graph->types.items[i].name);
    free(graph->types.items);
    free(graph->objects.items);
    free(graph->roots.items);
    free(graph->edges.first_edges);
    free(graph->edges.targets);
    map_clear(&graph->groups, NULL);
}
