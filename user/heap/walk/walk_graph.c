/* The last step of walk.h: from addresses and type ids to the nodes and names of a graph. */
#include <inttypes.h>

#include "base/scope.h"
#include "base/util.h"
#include "heap/walk/added_names.h"
#include "heap/walk/addresses.h"
#include "heap/walk/walk.h"

#define USE_UP(array) (free((array).items), (array).items = NULL)

static bool name_types(struct heap_graph *graph, struct heap_walk *walk)
{
    const uint32_t *number;

    map_for_each (&walk->type_numbers, number) {
        uint64_t id = *(const uint64_t *)map_key_of(number, &(size_t){0});
        const struct type *described = identities_type(&walk->identities, id);
        struct graph_type *type = &graph->types.items[*number - 1];
        char unknown[40];

        snprintf(unknown, sizeof(unknown), "[unknown type %" PRIx64 "]", id);
        type->is_unknown = !described || !*described->name;
        type->name = strdup(type->is_unknown ? unknown : described->name);
        if (!type->name)
            return false;
    }
    map_clear(&walk->type_numbers, NULL);
    return true;
}

static int compare_keys(const void *a, const void *b)
{
    const struct dependent_handle *first = a;
    const struct dependent_handle *second = b;

    return descending(second->key, first->key);
}

/* Turns the handles' addresses into nodes, in order of their keys. Those without one come last. */
static void resolve_dependents(struct heap_walk *walk, struct address_index *index)
{
    for (size_t i = 0; i < walk->dependents.count; i++) {
        struct dependent_handle *handle = &walk->dependents.items[i];

        handle->key = address_index_find(index, handle->key);
        handle->value = address_index_find(index, handle->value);
    }
    growing_sort(walk->dependents, compare_keys);
}

/* Gives each of an object's references its field, by the rule of EdgeFields. */
struct field_counter {
    const struct edge_field *exception;
    size_t exceptions_left;
    uint32_t next;
    uint32_t count;
};

static uint16_t next_field(struct field_counter *fields, size_t reference)
{
    uint32_t field = fields->next;

    if (fields->exceptions_left && fields->exception->edge == reference) {
        field = fields->exception++->field;
        fields->exceptions_left--;
    }
    fields->next = field + 1 < fields->count ? field + 1 : 0;
    return field < fields->count || field == FIELD_LOADER_ALLOCATOR ? (uint16_t)field : NO_FIELD;
}

/* A reference to what the walk does not have, such as a frozen string, is left out. */
static void resolve_references(struct heap_graph *heap, const struct heap_walk *walk,
                               struct address_index *index)
{
    const struct dependent_handle *handles = walk->dependents.items;
    struct field_counter fields = {walk->edge_fields.items, walk->edge_fields.count, 0, 0};
    struct graph *graph = &heap->edges;
    uint32_t objects = (uint32_t)heap->objects.count;
    uint32_t edges = 0;
    uint32_t handle = 0;

    for (uint32_t node = 0; node < objects; node++) {
        size_t end = node + 1 < objects ? walk->first_references.items[node + 1] : walk->references.count;

        graph->first_edges[node] = edges;
        fields.next = 0;
        fields.count = (uint32_t)heap->types.items[heap->objects.items[node].type].fields.count;
        for (size_t i = walk->first_references.items[node]; i < end; i++) {
            if (heap->edge_fields)
                heap->edge_fields[edges] = next_field(&fields, i);
            edges +=
                (graph->targets[edges] = address_index_find(index, walk->references.items[i])) != NO_OBJECT;
        }
        for (; handle < walk->dependents.count && handles[handle].key == node; handle++)
            graph->targets[edges++] = objects + handle;
    }
    for (handle = 0; handle < walk->dependents.count; handle++) {
        graph->first_edges[objects + handle] = edges;
        edges += (graph->targets[edges] = (uint32_t)handles[handle].value) != NO_OBJECT;
    }
    graph->first_edges[graph->count - 1] = graph->first_edges[graph->count] = edges;
}

/* A walk gives the objects of a range in order of address. */
static uint64_t gap_before(const struct heap_graph *graph, uint32_t node)
{
    const struct generation_range *range = heap_graph_range_at(graph, graph->addresses[node]);
    uint64_t start = range ? range->start : 0;

    if (!range || range->generation > GEN2)
        return 0;
    if (node && graph->addresses[node - 1] >= start && graph->addresses[node - 1] < graph->addresses[node])
        start = graph->addresses[node - 1] + (graph->objects.items[node - 1].bytes + 7) / 8 * 8;
    return saturating_sub(graph->addresses[node], start);
}

static struct heap_root resolve_root(const struct heap_graph *graph, const struct walked_root *walked,
                                     struct address_index *index)
{
    struct heap_root root = {.node = address_index_find(index, walked->address), .group = walked->group};

    if (root.node != NO_OBJECT && (root.group->flags & ROOT_PINNING)) {
        root.handle = root.group->kind == ROOT_HANDLE ? walked->handle : 0;
        root.gap_bytes = gap_before(graph, (uint32_t)root.node);
    }
    return root;
}

static bool resolve(struct heap_graph *graph, struct heap_walk *walk)
{
    struct address_index index = {0};
    bool resolved = growing_reserve(graph->roots, walk->roots.count) &&
                    address_index_build(&index, graph->addresses, (uint32_t)graph->objects.count);

    for (size_t i = 0; resolved && i < walk->roots.count; i++)
        graph->roots.items[graph->roots.count++] = resolve_root(graph, &walk->roots.items[i], &index);
    resolved = resolved && heap_graph_reserve_edges(graph, walk->dependents.count);
    if (resolved && !(graph->lacks & LACKS_FIELDS))
        resolved = (graph->edge_fields =
                        array_new(graph->references + walk->dependents.count + 1, sizeof(uint16_t)));
    if (resolved) {
        resolve_dependents(walk, &index);
        resolve_references(graph, walk, &index);
        for (size_t i = 0; i < walk->dependents.count; i++)
            graph->keyless_handles += walk->dependents.items[i].key == NO_OBJECT;
    }
    free(index.runs);
    USE_UP(walk->edge_fields);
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
    lacks |= walk->has_fields ? 0 : LACKS_FIELDS;
    result = heap_walk_settle_statics(walk, !(lacks & LACKS_FULL_NAMES))
                 ?: lacks & LACKS_FIELDS ? 0
                                         : added_names_settle_stacks(walk);
    *graph = walk->graph;
    walk->graph = (struct heap_graph){0};
    graph->flaw = flaw;
    graph->lacks = lacks;
    graph->gc_number = walk->number;
    graph->references = walk->references.count;
    graph->addresses = walk->addresses.items;
    walk->addresses.items = NULL;
    heap_graph_find_generations(graph);
    return !result && name_types(graph, walk) && (flaw || resolve(graph, walk)) ? 0 : -ENOMEM;
}
