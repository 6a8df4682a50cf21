#include "heap/snapshot.h"

#include "base/scope.h"
#include "base/util.h"

/* A type, and where in the dominator tree the subtree of its last outermost object ends. */
struct named_type {
    struct heap_type type;
    uint32_t covered_until;
};

#define EVENT_SOURCE_TYPE "System.Diagnostics.Tracing.NativeRuntimeEventSource"
#define DYNAMIC_RESOLVER_TYPE "System.Reflection.Emit.DynamicResolver"

/* As the runtime's own events have it: only a type's arguments say what they are nested in. They also have
 * backslashes before some characters, which are dropped. The caller frees it. */
static char *short_name(const char *name)
{
    const char *plus = memrchr(name, '+', strcspn(name, "["));
    char *copy = strdup(plus ? plus + 1 : name);
    char *out = copy;

    for (const char *in = copy; in && (*out = *in); in++)
        out += *in != '\\';
    return copy;
}

static bool name_types(struct snapshot *snapshot, struct tracing_types *tracing)
{
    struct heap_graph *graph = &snapshot->graph;

    snapshot->types_by_number = calloc(graph->types.count + 1, sizeof(void *));
    snapshot->types = calloc(graph->types.count + 1, sizeof(void *));
    snapshot->type_count = 0;
    if (!snapshot->types_by_number || !snapshot->types)
        return false;
    for (uint32_t number = 0; number < graph->types.count; number++) {
        const struct graph_type *given = &graph->types.items[number];
        char *name = (snapshot_has_short_names(snapshot) ? short_name : strdup)(given->name);
        struct heap_type *type =
            name ? map_get_key(&snapshot->types_by_name, name, strlen(name) + 1, sizeof(struct named_type))
                 : NULL;

        free(name);
        if (!type)
            return false;
        if (!type->name)
            snapshot->types[snapshot->type_count++] = type;
        type->name = map_key_of(type, &(size_t){0});
        type->id_count++;
        snapshot->has_unknown_types |= type->is_unknown = given->is_unknown;
        snapshot->types_by_number[number] = type;
        if (!strcmp(type->name, EVENT_SOURCE_TYPE) && !(graph->lacks & LACKS_EVENT_SOURCE))
            tracing->event_source = number;
        if (!strcmp(type->name, DYNAMIC_RESOLVER_TYPE))
            tracing->dynamic_resolver = number;
    }
    if (snapshot->has_unknown_types && tracing->event_source == MAX_HEAP_TYPES)
        graph->lacks |= LACKS_EVENT_SOURCE;
    return true;
}

static void count_objects(struct snapshot *snapshot)
{
    for (uint32_t node = 0; node < snapshot->graph.objects.count; node++) {
        struct heap_object object = snapshot->graph.objects.items[node];
        struct heap_type *type = snapshot_type_of(snapshot, node);
        struct heap_amount *amount =
            snapshot_is_tracing(snapshot, node) ? &type->tracing : &type->generations[object.generation];

        amount->count++;
        amount->bytes += object.bytes;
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

    if (!retained || !below || !next_places || !preorder)
        return false;
    for (uint32_t number = tree->count - 1; number; number--) {
        if (!snapshot_is_tracing(snapshot, tree->nodes[number]))
            retained[number] += bytes_of(snapshot, tree->nodes[number]);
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
        struct named_type *named = (struct named_type *)snapshot_type_of(snapshot, node);

        if (named && !snapshot_is_tracing(snapshot, node) && place >= named->covered_until) {
            named->type.generations[snapshot->graph.objects.items[node].generation].retained_bytes +=
                retained[number];
            named->covered_until = place + below[number] + 1;
        }
    }
    return true;
}

static bool measure_retention(struct snapshot *snapshot)
{
    const struct graph *edges = &snapshot->graph.edges;

    return dominator_tree_build(&snapshot->dominators, edges, edges->count - 1) &&
           credit_types(snapshot, &snapshot->dominators);
}

static bool credit_roots(struct snapshot *snapshot)
{
    const struct heap_graph *graph = &snapshot->graph;
    struct root_group *group;

    snapshot->groups = calloc(map_count(&snapshot->graph.groups), sizeof(void *));
    snapshot->group_numbers = node_array(graph->edges.count);
    if (!snapshot->groups || !snapshot->group_numbers)
        return false;
    map_for_each (&snapshot->graph.groups, group)
        snapshot->groups[snapshot->group_count++] = group;
    for (uint32_t i = 0; i + 1 < graph->edges.count; i++) {
        uint32_t node = snapshot->holders.order[i];
        uint32_t holder = snapshot->holders.of[node];

        snapshot->group_numbers[node] =
            holder & HELD_BY_ROOT ? holder - HELD_BY_ROOT : snapshot->group_numbers[holder];
        group = snapshot->groups[snapshot->group_numbers[node]];
        group->objects += node < graph->objects.count;
        group->bytes += bytes_of(snapshot, node);
    }
    return true;
}

static void add_amount(struct heap_amount *sum, const struct heap_amount *amount)
{
    sum->count += amount->count;
    sum->bytes += amount->bytes;
    sum->retained_bytes += amount->retained_bytes;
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
    struct tracing_types tracing = {MAX_HEAP_TYPES, MAX_HEAP_TYPES};

    snapshot->complete = !snapshot->graph.flaw;
    if (!name_types(snapshot, &tracing))
        return -ENOMEM;
    if (snapshot->complete && !(holders_find(&snapshot->holders, &snapshot->graph, tracing) &&
                                credit_roots(snapshot) && measure_retention(snapshot)))
        return -ENOMEM;
    count_objects(snapshot);
    for (size_t i = 0; i < snapshot->type_count; i++) {
        struct heap_type *type = snapshot->types[i];

        for (int generation = 0; generation <= GEN_UNKNOWN; generation++) {
            add_amount(&type->all, &type->generations[generation]);
            add_amount(&snapshot->total.generations[generation], &type->generations[generation]);
        }
        add_amount(&snapshot->total.all, &type->all);
        add_amount(&snapshot->total.tracing, &type->tracing);
    }
    qsort(snapshot->types, snapshot->type_count, sizeof(void *), compare_types);
    return 0;
}

void snapshot_free(struct snapshot *snapshot)
{
    holders_free(&snapshot->holders);
    dominator_tree_free(&snapshot->dominators);
    heap_graph_free(&snapshot->graph);
    free(snapshot->types);
    free(snapshot->types_by_number);
    free(snapshot->groups);
    free(snapshot->group_numbers);
    map_clear(&snapshot->types_by_name, NULL);
}
