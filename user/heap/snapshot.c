#include "heap/snapshot.h"

#include "base/scope.h"
#include "base/util.h"
#include "heap/owners.h"

static void add_amount(struct heap_amount *sum, const struct heap_amount *amount)
{
    sum->count += amount->count;
    sum->bytes += amount->bytes;
    sum->retained_bytes += amount->retained_bytes;
}

static void count_objects(struct snapshot *snapshot)
{
    for (uint32_t node = 0; node < snapshot->graph.objects.count; node++) {
        struct heap_object object = snapshot->graph.objects.items[node];
        struct heap_type *type = snapshot_type_of(snapshot, node);

        add_amount(object.generation == GEN_TRACING ? &type->tracing : &type->generations[object.generation],
                   &(struct heap_amount){heap_graph_weight(&snapshot->graph, node), object.bytes, 0});
    }
}

static void sum_types(struct snapshot *snapshot)
{
    snapshot->total = (struct heap_type){0};
    for (size_t i = 0; i < snapshot->types.count; i++) {
        struct heap_type *type = snapshot->types.items[i];

        type->all = (struct heap_amount){0};
        for (int generation = 0; generation <= GEN_UNKNOWN; generation++) {
            add_amount(&type->all, &type->generations[generation]);
            add_amount(&snapshot->total.generations[generation], &type->generations[generation]);
        }
        add_amount(&snapshot->total.all, &type->all);
        add_amount(&snapshot->total.tracing, &type->tracing);
    }
}

static uint64_t bytes_of(const struct snapshot *snapshot, uint32_t node)
{
    return node < snapshot->graph.objects.count ? snapshot->graph.objects.items[node].bytes : 0;
}

/* An object's subtree is a range of places in the tree's preorder, so one pass in that order knows which
 * objects lie under another of their type. */
static bool credit_types(struct snapshot *snapshot, const struct dominator_tree *tree)
{
    SCOPED_MEMORY uint64_t *retained = array_new(tree->count, sizeof(*retained));
    SCOPED_MEMORY uint32_t *below = node_array(tree->count);
    SCOPED_MEMORY uint32_t *next_places = node_array(tree->count);
    SCOPED_MEMORY uint32_t *preorder = node_array(tree->count);
    /* For each type: where the subtree of its last outermost object ends. */
    SCOPED_MEMORY uint32_t *covered_until = node_array(snapshot->types.count);
    const uint32_t *steps = snapshot->holders.step_numbers;

    if (!retained || !below || !next_places || !preorder || !covered_until)
        return false;
    for (uint32_t number = tree->count - 1; number; number--) {
        uint32_t node = tree->nodes[number];

        if (!snapshot_is_tracing(snapshot, node))
            retained[number] += bytes_of(snapshot, node);
        if (steps[node] != steps[tree->nodes[tree->dominators[number]]])
            holders_step(&snapshot->holders, node)->retained_bytes += retained[number];
        retained[tree->dominators[number]] += retained[number];
        below[tree->dominators[number]] += below[number] + 1;
    }
    next_places[0] = 1;
    for (uint32_t number = 1; number < tree->count; number++) {
        uint32_t place = next_places[tree->dominators[number]];

        preorder[place] = number;
        next_places[tree->dominators[number]] += below[number] + 1;
        next_places[number] = place + 1;
    }
    for (uint32_t place = 1; place < tree->count; place++) {
        uint32_t number = preorder[place];
        uint32_t node = tree->nodes[number];
        struct heap_type *type = snapshot_type_of(snapshot, node);

        if (type && !snapshot_is_tracing(snapshot, node) && place >= covered_until[type->index]) {
            type->generations[snapshot->graph.objects.items[node].generation].retained_bytes +=
                retained[number];
            covered_until[type->index] = place + below[number] + 1;
        }
    }
    return true;
}

/* At the top of the dominator tree are the roots' own objects, and those that several reach. */
static bool credit_roots(struct snapshot *snapshot, const struct dominator_tree *tree,
                         const uint8_t *is_rooted)
{
    struct heap_graph *graph = &snapshot->graph;
    struct root_group *shared = heap_graph_group(graph, ROOT_SHARED, 0, "");
    struct root_group *group;

    snapshot->groups = calloc(map_count(&graph->groups), sizeof(void *));
    snapshot->group_numbers = node_array(graph->edges.count);
    if (!shared || !snapshot->groups || !snapshot->group_numbers)
        return false;
    map_for_each (&graph->groups, group)
        snapshot->groups[snapshot->group_count++] = group;
    for (uint32_t number = 1; number < tree->count; number++) {
        uint32_t node = tree->nodes[number];
        uint32_t *own = &snapshot->group_numbers[node];

        if (snapshot_is_tracing(snapshot, node) ||
            (!tree->dominators[number] && is_rooted[node / 8] >> node % 8 & 1))
            *own = holders_step(&snapshot->holders, node)->root->number;
        else
            *own = tree->dominators[number] ? snapshot->group_numbers[tree->nodes[tree->dominators[number]]]
                                            : shared->number;
        snapshot->groups[*own]->objects += node < graph->objects.count ? heap_graph_weight(graph, node) : 0;
        snapshot->groups[*own]->bytes += bytes_of(snapshot, node);
    }
    return true;
}

static bool measure_retention(struct snapshot *snapshot)
{
    struct graph *edges = &snapshot->graph.edges;
    SCOPED_MEMORY uint8_t *is_rooted = array_new(edges->count / 8 + 1, 1);

    if (!is_rooted)
        return false;
    for (uint32_t edge = edges->first_edges[edges->count - 1]; edge < edges->first_edges[edges->count];
         edge++)
        is_rooted[edges->targets[edge] / 8] |= !holders_step(&snapshot->holders, edges->targets[edge])->before
                                               << edges->targets[edge] % 8;
    free(snapshot->graph.edge_fields);
    snapshot->graph.edge_fields = NULL;
    return dominator_tree_build(&snapshot->dominators, edges, edges->count - 1) &&
           credit_types(snapshot, &snapshot->dominators) &&
           credit_roots(snapshot, &snapshot->dominators, is_rooted);
}

static int compare_types(const void *a, const void *b)
{
    const struct heap_type *first = *(const void *const *)a;
    const struct heap_type *second = *(const void *const *)b;

    return descending(first->all.retained_bytes, second->all.retained_bytes)
               ?: descending(first->all.bytes, second->all.bytes) ?: strcmp(first->name, second->name);
}

int snapshot_finish(struct snapshot *snapshot)
{
    struct heap_graph *graph = &snapshot->graph;

    free(graph->addresses);
    graph->addresses = NULL;
    snapshot->complete = !graph->flaw;
    if (!heap_types_name(&snapshot->types, graph))
        return -ENOMEM;
    if (snapshot->types.has_unknown && !heap_types_find(&snapshot->types, EVENT_SOURCE_TYPE))
        graph->lacks |= LACKS_EVENT_SOURCE;
    if (snapshot->complete && !holders_find(&snapshot->holders, graph, &snapshot->types))
        return -ENOMEM;
    count_objects(snapshot);
    sum_types(snapshot);
    if (snapshot->complete) {
        owners_note_referrers(&snapshot->holders, graph, &snapshot->types);
        if (!measure_retention(snapshot))
            return -ENOMEM;
        sum_types(snapshot);
    }
    qsort(snapshot->types.items, snapshot->types.count, sizeof(void *), compare_types);
    return 0;
}

void snapshot_drop_objects(struct snapshot *snapshot)
{
    dominator_tree_free(&snapshot->dominators);
    heap_graph_drop_objects(&snapshot->graph);
    free(snapshot->holders.step_numbers);
    free(snapshot->group_numbers);
    snapshot->holders.step_numbers = snapshot->group_numbers = NULL;
}

void snapshot_free(struct snapshot *snapshot)
{
    snapshot_drop_objects(snapshot);
    holders_free(&snapshot->holders);
    heap_types_free(&snapshot->types);
    heap_graph_free(&snapshot->graph);
    free(snapshot->groups);
    *snapshot = (struct snapshot){0};
}
