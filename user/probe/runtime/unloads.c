#include "probe/runtime/unloads.h"

#include <stdatomic.h>

#include "base/util.h"

/* Dynamic methods have code heaps of their own, which are multiples of this. */
#define SLOT_BITS 16

void unloads_note(struct unloads *unloads, struct com_object *info, uintptr_t function)
{
    struct address_range code = {0};

    /* A dynamic method that was never called has no code. */
    if (function && !get_function_code(info, function, &code))
        return;
    pthread_mutex_lock(&unloads->lock);
    if (!function)
        unloads->assembly_ns = monotonic_ns();
    for (uintptr_t slot = code.start >> SLOT_BITS; function && slot <= code.end >> SLOT_BITS; slot++)
        unloads->dynamic_ns[slot % UNLOAD_SLOTS] = monotonic_ns();
    pthread_mutex_unlock(&unloads->lock);
    atomic_fetch_add(&unloads->count, 1);
}

bool unloads_hold(struct unloads *unloads, uintptr_t address, uint64_t alive_ns)
{
    pthread_mutex_lock(&unloads->lock);
    if (max_u64(unloads->assembly_ns, unloads->dynamic_ns[(address >> SLOT_BITS) % UNLOAD_SLOTS]) < alive_ns)
        return true;
    unloads_allow(unloads);
    return false;
}

void unloads_allow(struct unloads *unloads)
{
    pthread_mutex_unlock(&unloads->lock);
}
