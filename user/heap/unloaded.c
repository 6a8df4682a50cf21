#include "heap/unloaded.h"

#include <stdlib.h>

#define ALLOCATOR_TYPE "System.Reflection.LoaderAllocator"
/* From an allocator: its array of slots, from .NET 9 on an array for each class, and the value. */
#define STEPS_TO_A_STATIC 3

static bool is_own_context(const struct numbered_type *numbered)
{
    bool is_context = strstr(numbered->type->name, "LoadContext");

    for (size_t i = 0; i < numbered->field_count; i++)
        is_context |= numbered->fields[i] && !strcmp(numbered->fields[i], "_unloadLock");
    return is_context && !strstr(numbered->type->name, "DefaultAssemblyLoadContext");
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by STEPS_TO_A_STATIC
static bool add_values(struct unloaded_contexts *unloaded, const struct heap_graph *graph,
                       const struct heap_types *types, uint32_t node, unsigned steps)
{
    for_each_edge (edge, graph, node) {
        uint32_t target = graph->edges.targets[edge];
        const struct numbered_type *numbered = heap_types_of(types, graph, target);

        if (map_find(&unloaded->values, target))
            continue;
        if (!map_get(&unloaded->values, target, 1) ||
            (steps > 1 && numbered && numbered->type->is_array &&
             !add_values(unloaded, graph, types, target, steps - 1)))
            return false;
    }
    return true;
}

/* An assembly that Reflection.Emit made to be collected has no such handle either. But then there is no
 * context that a handle keeps, as one does from the call of Unload until its end. */
bool unloaded_contexts_find(struct unloaded_contexts *unloaded, const struct heap_graph *graph,
                            const struct heap_types *types)
{
    const struct heap_type *allocator = heap_types_find(types, ALLOCATOR_TYPE);
    struct map loaded = {0};
    bool has_context = false;
    bool found = true;

    for (size_t i = 0; allocator && i < graph->roots.count; i++) {
        const struct heap_root *root = &graph->roots.items[i];
        const struct numbered_type *numbered = heap_types_of(types, graph, root->node);

        if (numbered && root->group->kind == ROOT_HANDLE) {
            has_context = has_context || is_own_context(numbered);
            found &= numbered->type != allocator || map_get(&loaded, root->node, 1);
        }
    }
    for (uint32_t node = 0; found && has_context && node < graph->objects.count; node++)
        if (heap_types_of(types, graph, node)->type == allocator && !map_find(&loaded, node))
            found = !growing_add(unloaded->allocators, node) &&
                    add_values(unloaded, graph, types, node, STEPS_TO_A_STATIC);
    map_clear(&loaded, NULL);
    return found;
}

void unloaded_contexts_free(struct unloaded_contexts *unloaded)
{
    free(unloaded->allocators.items);
    map_clear(&unloaded->values, NULL);
}
