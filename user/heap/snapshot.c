#include "heap/snapshot.h"

#include <inttypes.h>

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
    struct heap_walk *walk = &snapshot->walk;
    const uint32_t *number;

    snapshot->types_by_number = calloc(map_count(&walk->type_numbers) + 1, sizeof(void *));
    snapshot->types = calloc(map_count(&walk->type_numbers) + 1, sizeof(void *));
    if (!snapshot->types_by_number || !snapshot->types)
        return false;
    map_for_each (&walk->type_numbers, number) {
        size_t size;
        uint64_t id = *(const uint64_t *)map_key_of(number, &size);
        const struct type *described = identities_type(&walk->identities, id);
        char unknown[40];
        bool is_unknown = !described || !*described->name;
        char *name;
        struct heap_type *type;

        snprintf(unknown, sizeof(unknown), "[unknown type %" PRIx64 "]", id);
        name = (snapshot_has_short_names(snapshot) ? short_name : strdup)(is_unknown ? unknown
                                                                                     : described->name);
        type = name ? map_get_key(&snapshot->types_by_name, name, strlen(name) + 1, sizeof(struct named_type))
                    : NULL;
        free(name);
        if (!type)
            return false;
        if (!type->name)
            snapshot->types[snapshot->type_count++] = type;
        type->name = map_key_of(type, &size);
        type->id_count++;
        snapshot->has_unknown_types |= type->is_unknown = is_unknown;
        snapshot->types_by_number[*number - 1] = type;
        if (!strcmp(type->name, EVENT_SOURCE_TYPE) && !(snapshot->lacks & LACKS_EVENT_SOURCE))
            tracing->event_source = *number - 1;
        if (!strcmp(type->name, DYNAMIC_RESOLVER_TYPE))
            tracing->dynamic_resolver = *number - 1;
    }
    if (snapshot->has_unknown_types && tracing->event_source == MAX_HEAP_TYPES)
        snapshot->lacks |= LACKS_EVENT_SOURCE;
    return true;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct address_pair *first = a;
    const struct address_pair *second = b;

    return (first->from >= second->to) - (second->from >= first->to);
}

static void find_generations(struct snapshot *snapshot)
{
    struct heap_walk *walk = &snapshot->walk;
    const struct address_pair *range = NULL;

    growing_sort(walk->ranges, compare_ranges);
    for (uint32_t node = 0; node < walk->objects.count; node++) {
        struct address_pair place = {walk->addresses.items[node], walk->addresses.items[node] + 1, 0};

        if (!range || compare_ranges(&place, range))
            range = growing_find(walk->ranges, &place, compare_ranges);
        walk->objects.items[node].generation = range ? range->generation : GEN_UNKNOWN;
    }
}

static void count_objects(struct snapshot *snapshot)
{
    for (uint32_t node = 0; node < snapshot->walk.objects.count; node++) {
        struct heap_object object = snapshot->walk.objects.items[node];
        struct heap_type *type = snapshot_type_of(snapshot, node);
        struct heap_amount *amount =
            snapshot_is_tracing(snapshot, node) ? &type->tracing : &type->generations[object.generation];

        amount->count++;
        amount->bytes += object.bytes;
    }
}

static uint64_t bytes_of(const struct snapshot *snapshot, uint32_t node)
{
    return node < snapshot->walk.objects.count ? snapshot->walk.objects.items[node].bytes : 0;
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
            named->type.generations[snapshot->walk.objects.items[node].generation].retained_bytes +=
                retained[number];
            named->covered_until = place + below[number] + 1;
        }
    }
    return true;
}

static bool measure_retention(struct snapshot *snapshot)
{
    const struct graph *graph = &snapshot->graph.graph;
    struct dominator_tree tree;
    bool measured = dominator_tree_build(&tree, graph, graph->count - 1) && credit_types(snapshot, &tree);

    dominator_tree_free(&tree);
    return measured;
}

static bool credit_roots(struct snapshot *snapshot)
{
    const struct heap_graph *graph = &snapshot->graph;
    struct root_group *group;

    snapshot->groups = calloc(map_count(&snapshot->walk.groups), sizeof(void *));
    snapshot->group_numbers = node_array(graph->graph.count);
    if (!snapshot->groups || !snapshot->group_numbers)
        return false;
    map_for_each (&snapshot->walk.groups, group)
        snapshot->groups[snapshot->group_count++] = group;
    for (uint32_t i = 0; i + 1 < graph->graph.count; i++) {
        uint32_t node = graph->order[i];
        uint32_t holder = graph->holders[node];

        snapshot->group_numbers[node] =
            holder & HELD_BY_ROOT ? holder - HELD_BY_ROOT : snapshot->group_numbers[holder];
        group = snapshot->groups[snapshot->group_numbers[node]];
        group->objects += node < graph->object_count;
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

int snapshot_finish(struct snapshot *snapshot, bool trusted)
{
    struct tracing_types tracing = {MAX_HEAP_TYPES, MAX_HEAP_TYPES};

    snapshot->complete = trusted && heap_walk_is_whole(&snapshot->walk);
    if (snapshot->complete && !snapshot->walk.class_statics.count)
        snapshot->lacks |= LACKS_FULL_NAMES;
    if (!name_types(snapshot, &tracing) ||
        heap_walk_settle_statics(&snapshot->walk, !snapshot_has_short_names(snapshot)))
        return -ENOMEM;
    find_generations(snapshot);
    if (snapshot->complete && !(heap_graph_build(&snapshot->graph, &snapshot->walk, tracing) &&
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
    heap_walk_free(&snapshot->walk);
    heap_graph_free(&snapshot->graph);
    free(snapshot->types);
    free(snapshot->types_by_number);
    free(snapshot->groups);
    free(snapshot->group_numbers);
    map_clear(&snapshot->types_by_name, NULL);
}
