#include "probe/frame_shapes.h"

#include <stdatomic.h>

#include "base/util.h"

/* An entry is an address, then the frame's size in words, then its kind. */
#define KIND_BITS 2
#define WORDS_BITS 14
#define ADDRESS_SHIFT (KIND_BITS + WORDS_BITS)
#define NOT_MANAGED 3
/* An address may be in any of this many neighbouring entries, so that a stack rarely evicts its own. */
#define WAYS 4

#define CODE_ALIGNMENT 4
#define SMALLEST_PAGE_BYTES 4096
#define MAX_SEARCH_BYTES ((uintptr_t)256 * 1024)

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

/* A method that calls has to align the stack, so it starts with a push or with a 64-bit instruction. */
static bool may_start_caller(uintptr_t address)
{
    uint8_t first = *(const uint8_t *)address;

    return (first & 0xe0) == 0x40;
}

/* The runtime only confirms a start, so the candidates are tried in turn, going back. A page is read only
 * once the runtime has said that it holds code. */
static bool search_back(struct com_object *info, uintptr_t address, bool calls, struct code_range *code)
{
    for (uintptr_t start = address - address % CODE_ALIGNMENT; address - start < MAX_SEARCH_BYTES;
         start -= CODE_ALIGNMENT) {
        if (calls && (start + CODE_ALIGNMENT) % SMALLEST_PAGE_BYTES && !may_start_caller(start))
            continue;
        if (!get_code_from(info, start, code))
            return false;
        if (code->start == start)
            return code_range_contains(*code, address);
    }
    return false;
}

bool code_around(struct com_object *info, uintptr_t address, struct code_range *code)
{
    return search_back(info, address, false, code);
}

static uint64_t learn(struct com_object *info, uintptr_t return_address)
{
    struct frame_shape shape = {FRAME_LINKED, 0};
    struct code_range code;

    /* A return address can be one past its method's end. */
    if (!get_code_from(info, return_address - 1, &code))
        return NOT_MANAGED;
    if (search_back(info, return_address - 1, true, &code))
        shape = prologue_read(cursor_over((const void *)code.start, return_address - code.start));
    shape.bytes /= sizeof(uint64_t);
    return shape.bytes >> WORDS_BITS ? FRAME_LINKED : shape.bytes << KIND_BITS | shape.kind;
}

bool frame_shapes_find(struct frame_shapes *shapes, uintptr_t return_address, struct frame_shape *shape)
{
    size_t home = return_address * 0x9e3779b97f4a7c15ULL >> (64 - FRAME_SHAPE_BITS);
    uint64_t entry = 0;
    size_t way = 0;

    if (!return_address || return_address >> (64 - ADDRESS_SHIFT))
        return false;
    for (; way < WAYS; way++) {
        entry = atomic_load_explicit(&shapes->table[home ^ way], memory_order_relaxed);
        if (!entry || entry >> ADDRESS_SHIFT == return_address)
            break;
    }
    if (!entry || way == WAYS) {
        entry = return_address << ADDRESS_SHIFT | learn(shapes->info, return_address);
        atomic_store_explicit(&shapes->table[home ^ (way < WAYS ? way : monotonic_ns() / NS_PER_US % WAYS)],
                              entry, memory_order_relaxed);
    }
    shape->kind = entry & ((1 << KIND_BITS) - 1);
    shape->bytes = (entry >> KIND_BITS & ((1 << WORDS_BITS) - 1)) * sizeof(uint64_t);
    return shape->kind != NOT_MANAGED;
}
