/* The last step of walk.h: from addresses and type ids to the nodes and names of a graph. */
#include <inttypes.h>

#include "base/scope.h"
#include "base/util.h"
#include "heap/walk/addresses.h"
#include "heap/walk/walk.h"

#define USE_UP(array) (free((array).items), (array).items = NULL)

static bool name_types(struct heap_graph *graph, struct heap_walk *walk)
{
    const uint32_t *number;

    if (!growing_reserve(graph->types, map_count(&walk->type_numbers)))
        return false;
    map_for_each (&walk->type_numbers, number) {
        uint64_t id = *(const uint64_t *)map_key_of(number, &(size_t){0});
        const struct type *described = identities_type(&walk->identities, id);
        struct graph_type type = {.is_unknown = !described || !*described->name};
        char unknown[40];

        snprintf(unknown, sizeof(unknown), "[unknown type %" PRIx64 "]", id);
        type.name = strdup(type.is_unknown ? unknown : described->name);
        if (!type.name)
            return false;
        graph->types.items[graph->types.count++] = type;
    }
    map_clear(&walk->type_numbers, NULL);
    return true;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct address_pair *first = a;
    const struct address_pair *second = b;

    return (first->from >= second->to) - (second->from >= first->to);
}

static void find_generations(struct heap_graph *graph, struct heap_walk *walk)
{
    const struct address_pair *range = NULL;

    graph->has_generations = walk->ranges.count != 0;
    growing_sort(walk->ranges, compare_ranges);
    for (uint32_t node = 0; node < graph->objects.count; node++) {
        struct address_pair place = {walk->addresses.items[node], walk->addresses.items[node] + 1, 0};

        if (!range || compare_ranges(&place, range))
            range = growing_find(walk->ranges, &place, compare_ranges);
        graph->objects.items[node].generation = range ? range->generation : GEN_UNKNOWN;
    }
}

static int compare_keys(const void *a, const void *b)
{
    const struct address_pair *first = a;
    const struct address_pair *second = b;

    return descending(second->from, first->from);
}

/* Turns the handles' addresses into nodes, in order of their keys. Those without one come last. */
static void resolve_dependents(struct heap_walk *walk, struct address_index *index)
{
    for (size_t i = 0; i < walk->dependents.count; i++) {
        struct address_pair *handle = &walk->dependents.items[i];

        handle->from = address_index_find(index, handle->from);
        handle->to = address_index_find(index, handle->to);
    }
    growing_sort(walk->dependents, compare_keys);
}

/* A reference to what the walk does not have, such as a frozen string, is left out. */
static void resolve_references(struct heap_graph *heap, const struct heap_walk *walk,
                               struct address_index *index)
{
    const struct address_pair *handles = walk->dependents.items;
    struct graph *graph = &heap->edges;
    uint32_t objects = (uint32_t)heap->objects.count;
    uint32_t edges = 0;
    uint32_t handle = 0;

    for (uint32_t node = 0; node < objects; node++) {
        size_t end = node + 1 < objects ? walk->first_references.items[node + 1] : walk->references.count;

        graph->first_edges[node] = edges;
        for (size_t i = walk->first_references.items[node]; i < end; i++)
            edges +=
                (graph->targets[edges] = address_index_find(index, walk->references.items[i])) != NO_OBJECT;
        for (; handle < walk->dependents.count && handles[handle].from == node; handle++)
            graph->targets[edges++] = objects + handle;
    }
    for (handle = 0; handle < walk->dependents.count; handle++) {
        graph->first_edges[objects + handle] = edges;
        edges += (graph->targets[edges] = (uint32_t)handles[handle].to) != NO_OBJECT;
    }
    graph->first_edges[graph->count - 1] = graph->first_edges[graph->count] = edges;
}

static bool resolve(struct heap_graph *graph, struct heap_walk *walk)
{
    struct address_index index = {0};
    bool resolved = growing_reserve(graph->roots, walk->roots.count) &&
                    address_index_build(&index, walk->addresses.items, (uint32_t)graph->objects.count);

    for (size_t i = 0; resolved && i < walk->roots.count; i++)
        graph->roots.items[graph->roots.count++] = (struct heap_root){
            address_index_find(&index, walk->roots.items[i].address), walk->roots.items[i].group};
    resolved = resolved && heap_graph_reserve_edges(graph, walk->dependents.count);
    if (resolved) {
        resolve_dependents(walk, &index);
        resolve_references(graph, walk, &index);
        for (size_t i = 0; i < walk->dependents.count; i++)
            graph->keyless_handles += walk->dependents.items[i].from == NO_OBJECT;
    }
    free(index.runs);
    USE_UP(walk->addresses);
    USE_UP(walk->references);
    USE_UP(walk->first_references);
    USE_UP(walk->roots);
    return resolved;
}

static enum heap_flaw flaw_of(const struct heap_walk *walk, bool trusted)
{
    if (trusted && heap_walk_is_whole(walk))
        return FLAW_NONE;
    if (walk->too_large || walk->has_hole)
        return walk->too_large ? FLAW_TOO_LARGE : FLAW_HOLE;
    return walk->stage == WALK_ENDED ? FLAW_GIVEN_UP : FLAW_UNFINISHED;
}

int heap_walk_load(struct heap_walk *walk, bool trusted, uint32_t lacks, struct heap_graph *graph)
{
    enum heap_flaw flaw = flaw_of(walk, trusted);
    int result;

    lacks |= !flaw && !walk->class_statics.count ? LACKS_FULL_NAMES : 0;
    result = heap_walk_settle_statics(walk, !(lacks & LACKS_FULL_NAMES));
    *graph = walk->graph;
    walk->graph = (struct heap_graph){0};
    graph->flaw = flaw;
    graph->lacks = lacks;
    graph->gc_number = walk->number;
    graph->references = walk->references.count;
    find_generations(graph, walk);
    return !result && name_types(graph, walk) && (flaw || resolve(graph, walk)) ? 0 : -ENOMEM;
}
