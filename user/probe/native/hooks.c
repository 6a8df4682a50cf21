#include "probe/native/hooks.h"

#include <errno.h>
#include <string.h>

#include "base/util.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(condition, 0)

/* HOOK(name, kind of import, the macro that defines its hook, the function that a sample names) */
#define EACH_HOOK(HOOK)                                                       \
    HOOK(malloc, MALLOC, SIZE_FIRST, NATIVE_MALLOC)                           \
    HOOK(valloc, MALLOC, SIZE_FIRST, NATIVE_VALLOC)                           \
    HOOK(pvalloc, MALLOC, SIZE_FIRST, NATIVE_PVALLOC)                         \
    HOOK(aligned_alloc, MALLOC, SIZE_SECOND, NATIVE_ALIGNED_ALLOC)            \
    HOOK(memalign, MALLOC, SIZE_SECOND, NATIVE_MEMALIGN)                      \
    HOOK(calloc, MALLOC, OWN, 0)                                              \
    HOOK(posix_memalign, MALLOC, OWN, 0)                                      \
    HOOK(realloc, MALLOC, OWN, 0)                                             \
    HOOK(free, MALLOC, FREES, 0)                                              \
    HOOK(free_sized, MALLOC, FREES, 0)                                        \
    HOOK(free_aligned_sized, MALLOC, FREES, 0)                                \
    HOOK(reallocarray, WRAPPER, OWN, 0)                                       \
    HOOK(strdup, WRAPPER, COPIES, NATIVE_STRDUP)                              \
    HOOK(strndup, WRAPPER, COPIES, NATIVE_STRNDUP)                            \
    HOOK(_Znwm, WRAPPER, SIZE_FIRST, NATIVE_NEW)                              \
    HOOK(_Znam, WRAPPER, SIZE_FIRST, NATIVE_NEW)                              \
    HOOK(_ZnwmRKSt9nothrow_t, WRAPPER, SIZE_FIRST, NATIVE_NEW)                \
    HOOK(_ZnamRKSt9nothrow_t, WRAPPER, SIZE_FIRST, NATIVE_NEW)                \
    HOOK(_ZnwmSt11align_val_t, WRAPPER, SIZE_FIRST, NATIVE_NEW)               \
    HOOK(_ZnamSt11align_val_t, WRAPPER, SIZE_FIRST, NATIVE_NEW)               \
    HOOK(_ZnwmSt11align_val_tRKSt9nothrow_t, WRAPPER, SIZE_FIRST, NATIVE_NEW) \
    HOOK(_ZnamSt11align_val_tRKSt9nothrow_t, WRAPPER, SIZE_FIRST, NATIVE_NEW) \
    HOOK(_ZdlPv, WRAPPER, FREES, 0)                                           \
    HOOK(_ZdaPv, WRAPPER, FREES, 0)                                           \
    HOOK(_ZdlPvm, WRAPPER, FREES, 0)                                          \
    HOOK(_ZdaPvm, WRAPPER, FREES, 0)                                          \
    HOOK(_ZdlPvRKSt9nothrow_t, WRAPPER, FREES, 0)                             \
    HOOK(_ZdaPvRKSt9nothrow_t, WRAPPER, FREES, 0)                             \
    HOOK(_ZdlPvSt11align_val_t, WRAPPER, FREES, 0)                            \
    HOOK(_ZdaPvSt11align_val_t, WRAPPER, FREES, 0)                            \
    HOOK(_ZdlPvmSt11align_val_t, WRAPPER, FREES, 0)                           \
    HOOK(_ZdaPvmSt11align_val_t, WRAPPER, FREES, 0)                           \
    HOOK(_ZdlPvSt11align_val_tRKSt9nothrow_t, WRAPPER, FREES, 0)              \
    HOOK(_ZdaPvSt11align_val_tRKSt9nothrow_t, WRAPPER, FREES, 0)              \
    HOOK(dlsym, OF_RUNTIME, OWN, 0)

enum {
#define AS_INDEX(name, kind, shape, function) INDEX_##name,
    EACH_HOOK(AS_INDEX) HOOK_COUNT
};

struct hooks hooks;
static struct import list[HOOK_COUNT];

/* None of them takes more than three arguments, all in registers, so those are passed on whatever they are.
 */
typedef void *any_function(uintptr_t first, uintptr_t second, uintptr_t third);
#define REAL(name) ((any_function *)list[INDEX_##name].real)

ALWAYS_INLINE struct live_blocks *blocks_if_on(void)
{
    return atomic_load_explicit(&hooks.sampler.blocks, memory_order_acquire);
}

ALWAYS_INLINE uint32_t take(struct live_blocks *blocks, const void *block)
{
    return blocks && block && RARELY(live_blocks_may_hold(blocks, (uintptr_t)block))
               ? live_blocks_take(blocks, (uintptr_t)block)
               : 0;
}

ALWAYS_INLINE void note_free(struct live_blocks *blocks, const void *block)
{
    uint32_t id = take(blocks, block);

    if (RARELY(id))
        sampler_end(&hooks.sampler, blocks, id, block);
}

/* The linker's names for the two ends of this library's code. */
// NOLINTBEGIN(bugprone-reserved-identifier)
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char _etext[] __attribute__((visibility("hidden")));
// NOLINTEND(bugprone-reserved-identifier)

/* In musl these functions call or jump to each other through its own imports, so one call can pass two hooks.
 */
static bool is_within_allocator(const char *caller)
{
    for (const struct import *import = list; import < list + HOOK_COUNT; import++)
        if ((uintptr_t)caller - (uintptr_t)import->real < import->real_bytes)
            return true;
    return caller >= __ehdr_start && caller < _etext;
}

ALWAYS_INLINE void *note_allocation(enum native_function function, void *block, uint64_t size)
{
    struct live_blocks *blocks = blocks_if_on();
    uint64_t draw;

    if (!blocks || !block)
        return block;
    /* A sample at this address was freed by a call that passed no hook, as a P/Invoke of free does. */
    note_free(blocks, block);
    draw = sampler_draw(&hooks.sampler);
    if (RARELY(draw >> (64 - NATIVE_INTERVAL_BITS) < size) &&
        !is_within_allocator(__builtin_return_address(0)))
        sampler_consider(
            &hooks.sampler, blocks,
            &(struct native_call){function, block, size, __builtin_frame_address(0), __builtin_dwarf_cfa()},
            draw);
    return block;
}

#define SIZE_FIRST(name, function)                                               \
    static void *hook_##name(uintptr_t size, uintptr_t second, uintptr_t third)  \
    {                                                                            \
        return note_allocation(function, REAL(name)(size, second, third), size); \
    }
#define SIZE_SECOND(name, function)                                             \
    static void *hook_##name(uintptr_t alignment, uintptr_t size)               \
    {                                                                           \
        return note_allocation(function, REAL(name)(alignment, size, 0), size); \
    }
#define COPIES(name, function)                                               \
    static void *hook_##name(uintptr_t text, uintptr_t limit)                \
    {                                                                        \
        char *copy = REAL(name)(text, limit, 0);                             \
                                                                             \
        return note_allocation(function, copy, copy ? strlen(copy) + 1 : 0); \
    }
/* The end is told first, since another thread can have the address as soon as it is free. */
#define FREES(name, function)                                                \
    static void *hook_##name(void *block, uintptr_t second, uintptr_t third) \
    {                                                                        \
        note_free(blocks_if_on(), block);                                    \
        return REAL(name)((uintptr_t)block, second, third);                  \
    }
#define OWN(name, function)
#define AS_FUNCTION(name, kind, shape, function) shape(name, function)
EACH_HOOK(AS_FUNCTION)

static void *hook_calloc(size_t count, size_t size)
{
    return note_allocation(NATIVE_CALLOC, REAL(calloc)(count, size, 0), count * size);
}

static int hook_posix_memalign(void **block, size_t alignment, size_t size)
{
    int result = ((int (*)(void **, size_t, size_t))list[INDEX_posix_memalign].real)(block, alignment, size);

    note_allocation(NATIVE_POSIX_MEMALIGN, result ? NULL : *block, size);
    return result;
}

/* A block that is resized ends, and a new one begins. If that fails, the old one stays. */
ALWAYS_INLINE void *resize(enum native_function function, any_function *real, void *old, size_t first,
                           size_t second, size_t size)
{
    struct live_blocks *blocks = blocks_if_on();
    uint32_t id = take(blocks, old);
    void *block = real((uintptr_t)old, first, second);

    if (RARELY(id) && !block && size)
        live_blocks_put_back(blocks, id, (uintptr_t)old);
    else if (RARELY(id))
        sampler_end(&hooks.sampler, blocks, id, old);
    return note_allocation(function, block, size);
}

static void *hook_realloc(void *old, size_t size)
{
    return resize(NATIVE_REALLOC, REAL(realloc), old, size, 0, size);
}

static void *hook_reallocarray(void *old, size_t count, size_t item_size)
{
    size_t size;

    return resize(NATIVE_REALLOCARRAY, REAL(reallocarray), old, count, item_size,
                  __builtin_mul_overflow(count, item_size, &size) ? SIZE_MAX : size);
}

/* The runtime gives it a library's handle or RTLD_DEFAULT, for which it does not matter who calls. */
static void *hook_dlsym(void *library, const char *name)
{
    int callers_errno = errno;

    if (blocks_if_on())
        hooks.before_lookup();
    errno = callers_errno;
    return REAL(dlsym)((uintptr_t)library, (uintptr_t)name, 0);
}

#define AS_IMPORT(name, kind, shape, function) {#name, (void *)hook_##name, IMPORT_##kind, NULL, 0},
static struct import list[HOOK_COUNT] = {EACH_HOOK(AS_IMPORT)};

struct imports hooked_imports = {.list = list, .count = HOOK_COUNT, .lock = PTHREAD_MUTEX_INITIALIZER};
