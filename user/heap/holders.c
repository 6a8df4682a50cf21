#include "heap/holders.h"

#include "base/scope.h"
#include "base/util.h"

#define NOT_HELD UINT32_MAX
/* About what a thread allocates in one piece of the heap. */
#define NEARBY_OBJECTS ((size_t)128)

struct search {
    struct heap_graph *heap;
    struct holders *holders;
    uint32_t found;
    uint32_t done;
};

static void add_root(struct search *search, uint32_t node, const struct root_group *group)
{
    struct graph *graph = &search->heap->edges;

    graph->targets[graph->first_edges[graph->count]++] = node;
    if (search->holders->of[node] == NOT_HELD) {
        search->holders->of[node] = HELD_BY_ROOT | group->number;
        search->holders->order[search->found++] = node;
    }
}

static void spread(struct search *search)
{
    struct heap_graph *heap = search->heap;
    struct holders *holders = search->holders;

    for (; search->done < search->found; search->done++) {
        uint32_t node = holders->order[search->done];

        for (uint32_t edge = heap->edges.first_edges[node]; edge < heap->edges.first_edges[node + 1];
             edge++) {
            uint32_t target = heap->edges.targets[edge];

            if (holders->of[target] == NOT_HELD) {
                holders->of[target] = node;
                holders->order[search->found++] = target;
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
    struct holders *holders = search->holders;
    struct search trial = *search;
    SCOPED_MEMORY uint32_t *starts = node_array(heap->edges.count - search->found);
    uint32_t count = 0;

    if (!starts || !group)
        return false;
    for (uint32_t node = heap->edges.count - 1; node--;) {
        if (holders->of[node] == NOT_HELD) {
            holders->of[node] = HELD_BY_ROOT;
            holders->order[trial.found++] = starts[count++] = node;
            spread(&trial);
        }
    }
    for (uint32_t i = search->found; i < trial.found; i++)
        holders->of[holders->order[i]] = NOT_HELD;
    while (count--) {
        if (holders->of[starts[count]] == NOT_HELD) {
            add_root(search, starts[count], group);
            spread(search);
            group->roots++;
        }
    }
    return true;
}

static bool is_of_type(const struct heap_graph *heap, uint64_t node, uint32_t type)
{
    return node < heap->objects.count && heap->objects.items[node].type == type;
}

/* The runtime's event source describes its events by reflection when they are first turned on. It is held
 * back from the search, so that it is left with what nothing else reaches. */
static uint32_t hold_back_event_source(struct holders *holders, const struct heap_graph *heap, uint32_t type)
{
    for (const struct heap_root *root = heap->roots.items; root < heap->roots.items + heap->roots.count;
         root++) {
        if (root->group->kind == ROOT_STATIC && is_of_type(heap, root->node, type)) {
            holders->of[root->node] = HELD_BY_ROOT;
            return (uint32_t)root->node;
        }
    }
    return NO_OBJECT;
}

/* Adds the event source, and the dynamic methods that its reflection made and dropped. Those wait for their
 * finalizer, and are known by lying among its objects, having been allocated with them. */
static bool add_tracing(struct search *search, struct heap_graph *heap, uint32_t source,
                        uint32_t resolver_type, struct root_group *group)
{
    SCOPED_MEMORY bool *is_near = array_new(search->heap->edges.count + 2 * NEARBY_OBJECTS, sizeof(*is_near));
    uint32_t first = search->found;

    if (!is_near)
        return false;
    search->holders->of[source] = NOT_HELD;
    add_root(search, source, group);
    spread(search);
    group->roots++;
    for (uint32_t i = first; i < search->found; i++)
        memset(is_near + search->holders->order[i], true, 2 * NEARBY_OBJECTS);
    for (struct heap_root *root = heap->roots.items; root < heap->roots.items + heap->roots.count; root++) {
        if (root->group->kind == ROOT_FINALIZER && is_of_type(heap, root->node, resolver_type) &&
            is_near[root->node + NEARBY_OBJECTS]) {
            root->group->roots--;
            root->group = group;
            group->roots++;
        }
    }
    return true;
}

bool holders_find(struct holders *holders, struct heap_graph *heap, struct tracing_types types)
{
    struct root_group *tracing = heap_graph_group(heap, ROOT_TRACING, 0, "");
    uint32_t source;
    struct root_group *keyless = heap_graph_group(heap, ROOT_DEPENDENT, 0, "");
    struct search search = {.heap = heap, .holders = holders};

    holders->of = node_array(heap->edges.count);
    holders->order = node_array(heap->edges.count);
    if (!holders->of || !holders->order || !keyless || !tracing)
        return false;
    memset(holders->of, 0xff, heap->edges.count * sizeof(*holders->of));
    source = hold_back_event_source(holders, heap, types.event_source);
    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        if (kind == ROOT_TRACING && source != NO_OBJECT &&
            !add_tracing(&search, heap, source, types.dynamic_resolver, tracing))
            return false;
        for (const struct heap_root *root = heap->roots.items; root < heap->roots.items + heap->roots.count;
             root++)
            if (root->group->kind == kind && root->node != NO_OBJECT)
                add_root(&search, (uint32_t)root->node, root->group);
        for (uint32_t left = heap->keyless_handles; kind == ROOT_DEPENDENT && left; left--) {
            add_root(&search, heap->edges.count - 1 - left, keyless);
            keyless->roots++;
        }
        spread(&search);
    }
    return adopt_orphans(&search, heap_graph_group(heap, ROOT_OTHER, 0, ""));
}

void holders_free(struct holders *holders)
{
    free(holders->of);
    free(holders->order);
}
