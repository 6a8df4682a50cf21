#include "heap/graph.h"

#include "base/scope.h"

ENUM_NAMES(root_kind_names, "static", "thread-static", "handle", "stack", "tracing", "finalizer",
           "dependent-handle", "other", "shared");
ENUM_NAMES(root_flag_names, "pinning", "weak", "interior", "ref-counted");
ENUM_NAMES(heap_generation_names, "gen0", "gen1", "gen2", "loh", "poh", "other");

static struct root_group *group_like(struct heap_graph *graph, struct root_group like)
{
    SCOPED_MEMORY char *key = NULL;
    int length =
        asprintf(&key, "%c%c%s%c%s", 'a' + like.kind, 'a' + like.flags, like.name, '\0', like.thread);
    struct root_group *group =
        length < 0 ? NULL : map_get_key(&graph->groups, key, (size_t)length + 1, sizeof(*group));

    if (group && !group->name) {
        *group = like;
        group->number = (uint32_t)map_count(&graph->groups) - 1;
        group->name = (const char *)map_key_of(group, &(size_t){0}) + 2;
        group->thread = group->name + strlen(group->name) + 1;
    }
    return group;
}

struct root_group *heap_graph_group(struct heap_graph *graph, enum root_kind kind, uint32_t flags,
                                    const char *name)
{
    return group_like(graph, (struct root_group){.kind = kind, .flags = flags, .name = name, .thread = ""});
}

struct root_group *heap_graph_stack_group(struct heap_graph *graph, uint32_t flags, const char *method,
                                          const char *thread)
{
    return group_like(
        graph, (struct root_group){.kind = ROOT_STACK, .flags = flags, .name = method, .thread = thread});
}

static int compare_ranges(const void *a, const void *b)
{
    const struct generation_range *first = a;
    const struct generation_range *second = b;

    return (first->start >= second->end) - (second->start >= first->end);
}

const struct generation_range *heap_graph_range_at(const struct heap_graph *graph, uint64_t address)
{
    return growing_find(graph->ranges, (&(struct generation_range){address, address + 1, 0}), compare_ranges);
}

void heap_graph_find_generations(struct heap_graph *graph)
{
    const uint64_t *addresses = graph->addresses;
    const struct generation_range *range = NULL;

    graph->has_generations = graph->ranges.count != 0;
    growing_sort(graph->ranges, compare_ranges);
    for (uint32_t node = 0; node < graph->objects.count; node++) {
        if (!range || addresses[node] < range->start || addresses[node] >= range->end)
            range = heap_graph_range_at(graph, addresses[node]);
        graph->objects.items[node].generation = range ? range->generation : GEN_UNKNOWN;
    }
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

void heap_graph_drop_objects(struct heap_graph *graph)
{
    free(graph->objects.items);
    free(graph->edge_fields);
    free(graph->weights);
    free(graph->addresses);
    graph_free_edges(&graph->edges);
    memset(&graph->objects, 0, sizeof(graph->objects));
    graph->edge_fields = NULL;
    graph->weights = NULL;
    graph->addresses = NULL;
}

void heap_graph_free(struct heap_graph *graph)
{
    heap_graph_drop_objects(graph);
    for (struct graph_type *type = graph->types.items; graph->types.count; graph->types.count--, type++) {
        for (size_t i = 0; i < type->fields.count; i++)
            free(type->fields.items[i]);
        free(type->fields.items);
        free(type->name);
    }
    for (size_t i = 0; i < graph->finalizer_frames.count; i++)
        free(graph->finalizer_frames.items[i]);
    free(graph->finalizer_frames.items);
    free(graph->types.items);
    free(graph->roots.items);
    free(graph->ranges.items);
    map_clear(&graph->groups, NULL);
    *graph = (struct heap_graph){0};
}
