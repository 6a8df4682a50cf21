/* Finds the assembly load contexts that were unloaded and are still alive. Each has a LoaderAllocator, to
 * which the runtime keeps a handle until the context is unloaded, and which every object of the context's
 * types keeps alive.
 */
#pragma once

#include "heap/heap_types.h"

struct unloaded_contexts {
    GROWING(uint32_t, allocators); /* by node */
    struct map values;             /* the nodes that their static fields refer to */
};

/* False without memory. After that too, call unloaded_contexts_free. */
bool unloaded_contexts_find(struct unloaded_contexts *unloaded, const struct heap_graph *graph,
                            const struct heap_types *types);
void unloaded_contexts_free(struct unloaded_contexts *unloaded);

/* Such a static is no root: it lives only as long as its context does. */
static inline bool unloaded_contexts_have(const struct unloaded_contexts *unloaded,
                                          const struct heap_root *root)
{
    return root->group->is_unloadable && map_find(&unloaded->values, root->node);
}
