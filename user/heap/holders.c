#include "heap/holders.h"

#include "base/scope.h"
#include "base/util.h"
#include "heap/unloaded.h"

/* In `step_numbers`, during the search: a chain has run through the node. Alone, it keeps a node from being
 * found. */
#define IN_A_CHAIN 0x80000000U
/* About what a thread allocates in one piece of the heap. */
#define NEARBY_OBJECTS ((size_t)128)
/* Of a link of a list, or of what it belongs to. */
#define MAX_LIST_EDGES 64
#define SHORT_CHAIN 8
#define DYNAMIC_RESOLVER_TYPE "System.Reflection.Emit.DynamicResolver"

struct search {
    struct heap_graph *heap;
    const struct heap_types *types;
    struct paths *paths;
    uint32_t *steps;
    uint32_t *order; /* the nodes, as they are found */
    uint32_t found;
    uint32_t done;
    GROWING(uint32_t, entries); /* of chains, that wait */
    GROWING(uint32_t, links);   /* of the chain at hand */
    struct unloaded_contexts unloaded;
    bool failed;
};

static const struct heap_type *type_of(const struct search *search, uint64_t node)
{
    const struct numbered_type *numbered = heap_types_of(search->types, search->heap, node);

    return numbered ? numbered->type : NULL;
}

/* NULL if the node has none yet. */
static struct path_step *step_of(const struct search *search, uint32_t node)
{
    uint32_t number = search->steps[node] & ~IN_A_CHAIN;

    return number ? search->paths->steps.items[number - 1] : NULL;
}

static void hold(struct search *search, uint32_t node, struct path_step *step)
{
    search->failed |= !step;
    if (!step)
        return;
    search->steps[node] = step->number;
    search->order[search->found++] = node;
    if (node >= search->heap->objects.count)
        return;
    step->count += heap_graph_weight(search->heap, node);
    step->bytes += search->heap->objects.items[node].bytes;
    if (step->root->kind == ROOT_TRACING)
        search->heap->objects.items[node].generation = GEN_TRACING;
}

static void add_root(struct search *search, uint32_t node, const struct root_group *group)
{
    struct graph *graph = &search->heap->edges;

    /* What a thread happens to be working on is no less its holder's. */
    if (group->kind == ROOT_STACK && step_of(search, node))
        return;
    graph->targets[graph->first_edges[graph->count]++] = node;
    if (!search->steps[node])
        hold(search, node, paths_start(search->paths, group, type_of(search, node)));
}

static bool is_small(const struct heap_graph *heap, uint32_t node)
{
    return heap->edges.first_edges[node + 1] - heap->edges.first_edges[node] <= MAX_LIST_EDGES;
}

static bool refers_to(const struct heap_graph *heap, uint32_t node, uint32_t target)
{
    for_each_edge (edge, heap, node)
        if (heap->edges.targets[edge] == target)
            return true;
    return false;
}

/* Links often refer to the list that they are of, which refers to its first. The chain is then that one's. */
static struct path_step *step_of_chain(struct search *search, uint32_t entry)
{
    const struct heap_graph *heap = search->heap;
    const struct heap_type *type = type_of(search, entry);
    uint32_t next = NO_OBJECT;

    for_each_edge (edge, heap, entry)
        if (!search->steps[heap->edges.targets[edge]] && type_of(search, heap->edges.targets[edge]) == type)
            next = heap->edges.targets[edge];
    if (next == NO_OBJECT)
        return NULL;
    for_each_edge (edge, heap, entry) {
        uint32_t list = heap->edges.targets[edge];
        const struct numbered_type *own = heap_types_of(search->types, heap, list);

        if (!own || own->type == type || !step_of(search, list) || !is_small(heap, entry) ||
            !is_small(heap, next) || !is_small(heap, list) || !refers_to(heap, next, list))
            continue;
        if (step_of(search, entry)->before == step_of(search, list))
            break;
        for_each_edge (first, heap, list)
            if (type_of(search, heap->edges.targets[first]) == type)
                return paths_extend(search->paths, step_of(search, list), heap_types_field(own, heap, first),
                                    type)
                           ?: step_of(search, entry);
    }
    return step_of(search, entry);
}

/* It runs on through links that have another holder. */
static void follow_chain(struct search *search, uint32_t entry)
{
    const struct heap_graph *heap = search->heap;
    const struct heap_type *type = type_of(search, entry);
    struct path_step *step = search->steps[entry] & IN_A_CHAIN ? NULL : step_of_chain(search, entry);

    if (!step)
        return;
    step->repeated = step->repeated ?: 1;
    search->steps[entry] |= IN_A_CHAIN;
    search->failed |= growing_add(search->links, entry) != 0;
    while (search->links.count) {
        uint32_t link = search->links.items[--search->links.count];

        for_each_edge (edge, heap, link) {
            uint32_t target = heap->edges.targets[edge];

            if ((search->steps[target] & IN_A_CHAIN) || type_of(search, target) != type)
                continue;
            if (!search->steps[target])
                hold(search, target, step);
            search->steps[target] |= IN_A_CHAIN;
            search->failed |= growing_add(search->links, target) != 0;
        }
    }
}

static bool is_short_chain(const struct search *search, uint32_t entry)
{
    uint32_t links[SHORT_CHAIN + 1] = {entry};
    size_t count = 1;

    for (size_t next = 0; next < count; next++) {
        for_each_edge (edge, search->heap, links[next]) {
            size_t seen = 0;

            for (links[count] = search->heap->edges.targets[edge]; links[seen] != links[count];)
                seen++;
            count += seen == count && type_of(search, links[count]) == type_of(search, entry);
            if (count > SHORT_CHAIN)
                return false;
        }
    }
    return true;
}

static void follow_references(struct search *search, uint32_t node)
{
    const struct heap_graph *heap = search->heap;
    const struct numbered_type *own = heap_types_of(search->types, heap, node);
    struct path_step *step = step_of(search, node);
    bool enters_chain = false;

    for_each_edge (edge, heap, node) {
        uint32_t target = heap->edges.targets[edge];
        const struct heap_type *type = search->steps[target] ? NULL : type_of(search, target);

        if (type && own && type == own->type && !type->is_array)
            enters_chain = true;
        else if (!search->steps[target])
            hold(search, target,
                 paths_extend(search->paths, step, own && type ? heap_types_field(own, heap, edge) : NULL,
                              type));
    }
    if (enters_chain && is_short_chain(search, node))
        follow_chain(search, node);
    else if (enters_chain)
        search->failed |= growing_add(search->entries, node) != 0;
}

static void spread_up_to_chains(struct search *search)
{
    while (search->done < search->found && !search->failed)
        follow_references(search, search->order[search->done++]);
}

static void spread(struct search *search)
{
    for (spread_up_to_chains(search); search->entries.count; spread_up_to_chains(search)) {
        for (size_t i = 0; i < search->entries.count; i++)
            follow_chain(search, search->entries.items[i]);
        search->entries.count = 0;
    }
}

/* Marks all that a node reaches and that is not held, and lists it in `order` from `end` on. Returns the new
 * end. */
static uint32_t try_from(struct search *search, uint32_t start, uint32_t end)
{
    uint32_t next = end;

    search->steps[search->order[end++] = start] = IN_A_CHAIN;
    for (; next < end; next++)
        for_each_edge (edge, search->heap, search->order[next])
            if (!search->steps[search->heap->edges.targets[edge]])
                search->steps[search->order[end++] = search->heap->edges.targets[edge]] = IN_A_CHAIN;
    return end;
}

/* The runtime does not report every root. Of what is left, as few objects as reach the rest are taken for
 * rooted. A trial search finds them: none of its starts is reached from an earlier one, so taken from the
 * last to the first, each that is still not held has nothing above it but its own cycle. */
static void adopt_orphans(struct search *search, struct root_group *group)
{
    SCOPED_MEMORY uint32_t *starts = node_array(search->heap->edges.count - search->found);
    uint32_t end = search->found;
    uint32_t count = 0;

    search->failed |= !starts || !group;
    for (uint32_t node = search->heap->edges.count - 1; !search->failed && node--;)
        if (!search->steps[node])
            end = try_from(search, starts[count++] = node, end);
    for (uint32_t i = search->found; i < end; i++)
        search->steps[search->order[i]] = 0;
    while (count-- && !search->failed) {
        if (!search->steps[starts[count]]) {
            add_root(search, starts[count], group);
            spread(search);
            group->roots++;
        }
    }
}

/* The runtime's event source describes its events by reflection when they are first turned on. It is held
 * back from the search, so that it is left with what nothing else reaches. */
static uint32_t hold_back_event_source(struct search *search)
{
    const struct heap_graph *heap = search->heap;
    const struct heap_type *type = heap_types_find(search->types, EVENT_SOURCE_TYPE);

    for (size_t i = 0; type && !(heap->lacks & LACKS_EVENT_SOURCE) && i < heap->roots.count; i++) {
        if (heap->roots.items[i].group->kind == ROOT_STATIC &&
            type_of(search, heap->roots.items[i].node) == type) {
            search->steps[heap->roots.items[i].node] = IN_A_CHAIN;
            return (uint32_t)heap->roots.items[i].node;
        }
    }
    return NO_OBJECT;
}

/* Adds the event source, and the dynamic methods that its reflection made and dropped. Those wait for their
 * finalizer, and are known by lying among its objects, having been allocated with them. */
static void add_tracing(struct search *search, uint32_t source, struct root_group *group)
{
    struct heap_graph *heap = search->heap;
    const struct heap_type *resolver = heap_types_find(search->types, DYNAMIC_RESOLVER_TYPE);
    SCOPED_MEMORY bool *is_near = array_new(heap->edges.count + 2 * NEARBY_OBJECTS, sizeof(*is_near));
    uint32_t first = search->found;

    search->failed |= !is_near || !group;
    if (!is_near || !group)
        return;
    search->steps[source] = 0;
    add_root(search, source, group);
    spread(search);
    group->roots++;
    for (uint32_t i = first; i < search->found; i++)
        memset(is_near + search->order[i], true, 2 * NEARBY_OBJECTS);
    for (struct heap_root *root = heap->roots.items; root < heap->roots.items + heap->roots.count; root++) {
        if (root->group->kind == ROOT_FINALIZER && resolver && type_of(search, root->node) == resolver &&
            is_near[root->node + NEARBY_OBJECTS]) {
            root->group->roots--;
            root->group = group;
            group->roots++;
        }
    }
}

/* A handle that pins a buffer says less about it than whatever else holds it. */
static bool only_pins(const struct heap_graph *heap, const struct heap_root *root)
{
    return root->group->kind == ROOT_HANDLE && (root->group->flags & ROOT_PINNING) &&
           heap->edges.first_edges[root->node] == heap->edges.first_edges[root->node + 1];
}

static void add_roots(struct search *search, enum root_kind kind, bool pins)
{
    const struct heap_graph *heap = search->heap;

    for (const struct heap_root *root = heap->roots.items; root < heap->roots.items + heap->roots.count;
         root++)
        if (root->group->kind == kind && root->node != NO_OBJECT && only_pins(heap, root) == pins &&
            !unloaded_contexts_have(&search->unloaded, root))
            add_root(search, (uint32_t)root->node, root->group);
}

static void search_from_roots(struct search *search)
{
    struct heap_graph *heap = search->heap;
    struct root_group *keyless = heap_graph_group(heap, ROOT_DEPENDENT, 0, "");
    uint32_t source = hold_back_event_source(search);

    search->failed |= !keyless;
    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT && !search->failed; kind++) {
        if (kind == ROOT_TRACING && source != NO_OBJECT)
            add_tracing(search, source, heap_graph_group(heap, ROOT_TRACING, 0, ""));
        add_roots(search, kind, false);
        for (uint32_t left = heap->keyless_handles; keyless && kind == ROOT_DEPENDENT && left; left--) {
            add_root(search, heap->edges.count - 1 - left, keyless);
            keyless->roots++;
        }
        (kind < ROOT_STACK ? spread_up_to_chains : spread)(search);
    }
    add_roots(search, ROOT_HANDLE, true);
    spread(search);
    adopt_orphans(search, heap_graph_group(heap, ROOT_OTHER, 0, ""));
}

static void count_special_objects(const struct search *search)
{
    const struct heap_graph *heap = search->heap;

    for (size_t i = 0; i < search->unloaded.allocators.count; i++)
        step_of(search, search->unloaded.allocators.items[i])->unloaded++;
    for (const struct heap_root *root = heap->roots.items; root < heap->roots.items + heap->roots.count;
         root++) {
        if ((root->group->flags & ROOT_PINNING) && root->node < heap->objects.count &&
            heap->objects.items[root->node].generation <= GEN2) {
            step_of(search, (uint32_t)root->node)->pinned++;
            step_of(search, (uint32_t)root->node)->gap_bytes += root->gap_bytes;
        }
    }
}

bool holders_find(struct holders *holders, struct heap_graph *heap, const struct heap_types *types)
{
    struct search search = {.heap = heap,
                            .types = types,
                            .paths = &holders->paths,
                            .steps = holders->step_numbers = node_array(heap->edges.count),
                            .order = node_array(heap->edges.count)};

    search.failed = !search.steps || !search.order || !unloaded_contexts_find(&search.unloaded, heap, types);
    if (!search.failed)
        search_from_roots(&search);
    if (!search.failed) {
        count_special_objects(&search);
        for (uint32_t node = 0; node < heap->edges.count; node++)
            search.steps[node] &= ~IN_A_CHAIN;
    }
    unloaded_contexts_free(&search.unloaded);
    free(search.order);
    free(search.entries.items);
    free(search.links.items);
    return !search.failed;
}

void holders_free(struct holders *holders)
{
    paths_free(&holders->paths);
    free(holders->step_numbers);
}
