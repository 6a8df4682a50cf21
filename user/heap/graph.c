#include "heap/graph.h"

#include "base/scope.h"
#include "base/util.h"
#include "heap/addresses.h"

#define NOT_HELD UINT32_MAX
/* About what a thread allocates in one piece of the heap. */
#define NEARBY_OBJECTS ((size_t)128)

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
    struct graph *graph = &heap->graph;
    uint32_t edges = 0;
    uint32_t handle = 0;

    for (uint32_t node = 0; node < heap->object_count; node++) {
        size_t end =
            node + 1 < heap->object_count ? walk->first_references.items[node + 1] : walk->references.count;

        graph->first_edges[node] = edges;
        for (size_t i = walk->first_references.items[node]; i < end; i++)
            edges +=
                (graph->targets[edges] = address_index_find(index, walk->references.items[i])) != NO_OBJECT;
        for (; handle < walk->dependents.count && handles[handle].from == node; handle++)
            graph->targets[edges++] = heap->object_count + handle;
    }
    for (handle = 0; handle < walk->dependents.count; handle++) {
        graph->first_edges[heap->object_count + handle] = edges;
        edges += (graph->targets[edges] = (uint32_t)handles[handle].to) != NO_OBJECT;
    }
    graph->first_edges[graph->count - 1] = graph->first_edges[graph->count] = edges;
}

struct search {
    struct heap_graph *heap;
    uint32_t found;
    uint32_t done;
};

static void add_root(struct search *search, uint32_t node, const struct root_group *group)
{
    struct graph *graph = &search->heap->graph;

    graph->targets[graph->first_edges[graph->count]++] = node;
    if (search->heap->holders[node] == NOT_HELD) {
        search->heap->holders[node] = HELD_BY_ROOT | group->number;
        search->heap->order[search->found++] = node;
    }
}

static void spread(struct search *search)
{
    struct heap_graph *heap = search->heap;

    for (; search->done < search->found; search->done++) {
        uint32_t node = heap->order[search->done];

        for (uint32_t edge = heap->graph.first_edges[node]; edge < heap->graph.first_edges[node + 1];
             edge++) {
            uint32_t target = heap->graph.targets[edge];

            if (heap->holders[target] == NOT_HELD) {
                heap->holders[target] = node;
                heap->order[search->found++] = target;
            }
        }
    }
}

/* The runtime does not report every root. Of what is left, as few objects as reach the rest are taken for
 * rooted. A trial search finds them: none of its starts is reached from an earlier one, so taken from the
 * last to the first, each that is still not held has nothing above it but its own cycle. */
static bool adopt_orphans(struct search *search, struct root_group *group)
{
    struct heap_graph *heap = search->heap;
    struct search trial = *search;
    SCOPED_MEMORY uint32_t *starts = node_array(heap->graph.count - search->found);
    uint32_t count = 0;

    if (!starts || !group)
        return false;
    for (uint32_t node = heap->graph.count - 1; node--;) {
        if (heap->holders[node] == NOT_HELD) {
            heap->holders[node] = HELD_BY_ROOT;
            heap->order[trial.found++] = starts[count++] = node;
            spread(&trial);
        }
    }
    for (uint32_t i = search->found; i < trial.found; i++)
        heap->holders[heap->order[i]] = NOT_HELD;
    while (count--) {
        if (heap->holders[starts[count]] == NOT_HELD) {
            add_root(search, starts[count], group);
            spread(search);
            group->roots++;
        }
    }
    return true;
}

static bool is_of_type(const struct heap_walk *walk, uint64_t node, uint32_t type)
{
    return node < walk->objects.count && walk->objects.items[node].type == type;
}

/* The runtime's event source describes its events by reflection when they are first turned on. It is held
 * back from the search, so that it is left with what nothing else reaches. */
static uint32_t hold_back_event_source(struct heap_graph *heap, const struct heap_walk *walk, uint32_t type)
{
    for (const struct walked_root *root = walk->roots.items; root < walk->roots.items + walk->roots.count;
         root++) {
        if (root->group->kind == ROOT_STATIC && is_of_type(walk, root->address, type)) {
            heap->holders[root->address] = HELD_BY_ROOT;
            return (uint32_t)root->address;
        }
    }
    return NO_OBJECT;
}

/* Adds the event source, and the dynamic methods that its reflection made and dropped. Those wait for their
 * finalizer, and are known by lying among its objects, having been allocated with them. */
static bool add_tracing(struct search *search, struct heap_walk *walk, uint32_t source,
                        uint32_t resolver_type, struct root_group *group)
{
    SCOPED_MEMORY bool *is_near = array_new(search->heap->graph.count + 2 * NEARBY_OBJECTS, sizeof(*is_near));
    uint32_t first = search->found;

    if (!is_near)
        return false;
    search->heap->holders[source] = NOT_HELD;
    add_root(search, source, group);
    spread(search);
    group->roots++;
    for (uint32_t i = first; i < search->found; i++)
        memset(is_near + search->heap->order[i], true, 2 * NEARBY_OBJECTS);
    for (struct walked_root *root = walk->roots.items; root < walk->roots.items + walk->roots.count; root++) {
        if (root->group->kind == ROOT_FINALIZER && is_of_type(walk, root->address, resolver_type) &&
            is_near[root->address + NEARBY_OBJECTS]) {
            root->group->roots--;
            root->group = group;
            group->roots++;
        }
    }
    return true;
}

static bool find_holders(struct heap_graph *heap, struct heap_walk *walk, struct tracing_types types)
{
    struct root_group *tracing = heap_walk_group(walk, ROOT_TRACING, 0, "");
    uint32_t source;
    struct root_group *keyless = heap_walk_group(walk, ROOT_DEPENDENT, 0, "");
    struct search search = {.heap = heap};

    heap->holders = node_array(heap->graph.count);
    heap->order = node_array(heap->graph.count);
    if (!heap->holders || !heap->order || !keyless || !tracing)
        return false;
    memset(heap->holders, 0xff, heap->graph.count * sizeof(*heap->holders));
    source = hold_back_event_source(heap, walk, types.event_source);
    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        if (kind == ROOT_TRACING && source != NO_OBJECT &&
            !add_tracing(&search, walk, source, types.dynamic_resolver, tracing))
            return false;
        for (const struct walked_root *root = walk->roots.items; root < walk->roots.items + walk->roots.count;
             root++)
            if (root->group->kind == kind && root->address != NO_OBJECT)
                add_root(&search, (uint32_t)root->address, root->group);
        for (uint32_t i = 0; kind == ROOT_DEPENDENT && i < walk->dependents.count; i++) {
            if (walk->dependents.items[i].from == NO_OBJECT) {
                add_root(&search, heap->object_count + i, keyless);
                keyless->roots++;
            }
        }
        spread(&search);
    }
    return adopt_orphans(&search, heap_walk_group(walk, ROOT_OTHER, 0, ""));
}

#define USE_UP(array) (free((array).items), (array).items = NULL)

bool heap_graph_build(struct heap_graph *heap, struct heap_walk *walk, struct tracing_types tracing)
{
    uint64_t count = walk->objects.count + walk->dependents.count + 1;
    /* Any node can turn out to need a root of its own. Room that is never written takes no memory. */
    uint64_t most_edges = walk->references.count + 2 * walk->dependents.count + walk->roots.count + count + 1;
    struct address_index index = {0};
    bool built;

    *heap = (struct heap_graph){.object_count = (uint32_t)walk->objects.count};
    if (count >= HELD_BY_ROOT || most_edges >= UINT32_MAX)
        return false;
    heap->graph = (struct graph){(uint32_t)count, node_array(count), node_array(most_edges)};
    built = heap->graph.first_edges && heap->graph.targets &&
            address_index_build(&index, walk->addresses.items, heap->object_count);
    if (built) {
        resolve_dependents(walk, &index);
        resolve_references(heap, walk, &index);
        for (size_t i = 0; i < walk->roots.count; i++)
            walk->roots.items[i].address = address_index_find(&index, walk->roots.items[i].address);
    }
    free(index.runs);
    USE_UP(walk->addresses);
    USE_UP(walk->references);
    USE_UP(walk->first_references);
    return built && find_holders(heap, walk, tracing);
}

void heap_graph_free(struct heap_graph *heap)
{
    free(heap->graph.first_edges);
    free(heap->graph.targets);
    free(heap->holders);
    free(heap->order);
}
