#include "probe/frame_shapes.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

/* An entry is an address, then the frame's size in words, then its kind. */
#define KIND_BITS 2
#define WORDS_BITS 14
#define ADDRESS_SHIFT (KIND_BITS + WORDS_BITS)
#define NOT_MANAGED 3
/* An address may be in any of this many neighbouring entries, so that a stack rarely evicts its own. */
#define WAYS 4

#define SMALLEST_PAGE_BYTES 4096
#define MAX_SEARCH_BYTES ((uintptr_t)64 * 1024)
/* The runtime reserves room for code and for its own data side by side. */
#define HEADER_REACH (1ULL << 40)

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

/* The kernel reads the set of signals before it finds that the request means nothing. */
static bool is_readable(uintptr_t address)
{
    return syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) && errno == EINVAL;
}

/* JIT-compiled code follows a pointer to its header. Within a method a pointer is an instruction's operand,
 * and no prologue comes after that. */
static bool follows_header(uintptr_t start)
{
    uintptr_t header;

    memcpy(&header, (const void *)(start - sizeof(header)), sizeof(header));
    return header - start + HEADER_REACH < 2 * HEADER_REACH && header % sizeof(header) == 0;
}

static struct frame_shape shape_from(uintptr_t start, uintptr_t return_address)
{
    return prologue_read(cursor_over((const void *)start, return_address - start));
}

/* Goes back to a prologue that follows a header. A method that calls has one, to align the stack. */
static uintptr_t find_jitted_start(uintptr_t return_address)
{
    uintptr_t readable = return_address;

    for (uintptr_t start = (return_address - 1) & -(uintptr_t)CODE_ALIGNMENT;
         return_address - start < MAX_SEARCH_BYTES; start -= CODE_ALIGNMENT) {
        struct frame_shape shape;

        if (start - sizeof(void *) < readable) {
            readable = (start - sizeof(void *)) & -(uintptr_t)SMALLEST_PAGE_BYTES;
            if (!is_readable(readable))
                break;
        }
        if (!follows_header(start))
            continue;
        shape = shape_from(start, return_address);
        if (shape.bytes || shape.kind == FRAME_REPLACING)
            return start;
    }
    return 0;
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
    struct code_range code;

    if (!known || !get_function_code(info, function, &code) || !code_range_contains(code, inside))
        code.start = find_jitted_start(return_address);
    if (!code.start)
        return known ? FRAME_LINKED : NOT_MANAGED;
    shape = shape_from(code.start, return_address);
    shape.bytes /= sizeof(uint64_t);
    return shape.bytes >> WORDS_BITS ? FRAME_LINKED : shape.bytes << KIND_BITS | shape.kind;
}

bool frame_shapes_find(struct frame_shapes *shapes, uintptr_t return_address, bool is_code,
                       struct frame_shape *shape)
{
    size_t home = return_address * 0x9e3779b97f4a7c15ULL >> (64 - FRAME_SHAPE_BITS);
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
        if (!is_code)
            return false;
        entry = return_address << ADDRESS_SHIFT | learn(shapes->info, return_address);
        atomic_store_explicit(&shapes->table[home ^ (way < WAYS ? way : monotonic_ns() / NS_PER_US % WAYS)],
                              entry, memory_order_relaxed);
    }
    shape->kind = entry & ((1 << KIND_BITS) - 1);
    shape->bytes = (entry >> KIND_BITS & ((1 << WORDS_BITS) - 1)) * sizeof(uint64_t);
    return shape->kind != NOT_MANAGED;
}
