#include "probe/stacks/frame_shapes.h"

#include "base/util.h"
#include "probe/stacks/machine_code.h"

/* An address may be in any of this many neighbouring entries, so that a stack rarely evicts its own. */
#define WAYS 4

void frame_shapes_init(struct frame_shapes *shapes, struct com_object *info, const struct unloads *unloads)
{
    shapes->info = info;
    shapes->unloads = unloads;
}

void frame_shapes_refresh(struct frame_shapes *shapes)
{
    uint32_t count = atomic_load(&shapes->unloads->count);

    if (atomic_load(&shapes->unloads_seen) == count)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(shapes->table); i++)
        atomic_store_explicit(&shapes->table[i], 0, memory_order_relaxed);
    atomic_store(&shapes->unloads_seen, count);
}

/* Before .NET 10 the runtime tells an event's callback only where a function's first body starts, which is
 * the precompiled one if it has any, and nothing of a dynamic method. It must be asked about no address but
 * one that has run: ReadyToRunJitManager::JitCodeToMethodInfo goes back to a method that is in use, and
 * crashes if there is none. */
static uint64_t learn(struct com_object *info, uintptr_t return_address)
{
    uintptr_t inside = return_address - 1; /* a return address can be one past its method's end */
    uintptr_t function;
    bool known = get_function_with_metadata_at(info, inside, &function);
    struct frame_shape shape;
    struct address_range code;

    if (!known || !get_function_code(info, function, &code) || !address_range_contains(code, inside))
        code.start = machine_code_jitted_start(return_address);
    if (!code.start)
        return known ? FRAME_LINKED : NOT_MANAGED;
    shape = machine_code_frame_shape(code.start, return_address - code.start);
    shape.bytes /= sizeof(uint64_t);
    return shape.bytes >> WORDS_BITS ? FRAME_LINKED : shape.bytes << KIND_BITS | shape.kind;
}

bool frame_shapes_find(struct frame_shapes *shapes, uintptr_t return_address, enum address_origin origin,
                       struct frame_shape *shape)
{
    size_t home = frame_shapes_home(return_address);
    uint64_t entry = 0;
    size_t way = 0;

    if (!HAS_UNLINKED_FRAMES || !return_address || return_address >> (64 - ADDRESS_SHIFT))
        return false;
    for (; way < WAYS; way++) {
        entry = atomic_load_explicit(&shapes->table[home ^ way], memory_order_relaxed);
        if (!entry || entry >> ADDRESS_SHIFT == return_address)
            break;
    }
    if (!entry || way == WAYS) {
        if (origin == FROM_UNKNOWN_CODE)
            return false;
        entry = origin == FROM_FAULT || machine_code_follows_call(return_address)
                    ? learn(shapes->info, return_address)
                    : NOT_MANAGED;
        entry |= return_address << ADDRESS_SHIFT;
        atomic_store_explicit(&shapes->table[home ^ (way < WAYS ? way : monotonic_ns() / NS_PER_US % WAYS)],
                              entry, memory_order_relaxed);
    }
    shape->kind = entry & ((1 << KIND_BITS) - 1);
    shape->bytes = (entry >> KIND_BITS & ((1 << WORDS_BITS) - 1)) * sizeof(uint64_t);
    return shape->kind != NOT_MANAGED;
}
