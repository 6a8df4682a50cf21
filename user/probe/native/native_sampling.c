#include "probe/native/native_sampling.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "base/util.h"
#include "gctrace/batch.h"
#include "probe/native/hooks.h"

#define KEEP_UP_NS (50 * NS_PER_MS)
/* The linker may have been binding a call as its pointer was hooked, and then overwrites the hook. */
#define PASSES_PER_CHANGE 2

static struct {
    struct live_blocks *blocks;
    bool is_on;
    unsigned passes_due;
    uint64_t loads;
    struct redirection last;
    atomic_int lookups; /* that are hooking a new library on one of the program's threads */
} state;

static void lock_imports(void)
{
    pthread_mutex_lock(&hooked_imports.lock);
}

static void unlock_imports(void)
{
    pthread_mutex_unlock(&hooked_imports.lock);
}

/* A child has none of the library's threads, so nothing would ever turn sampling off there. */
static void stop_in_child(void)
{
    atomic_store(&hooks.sampler.blocks, NULL);
    unlock_imports();
}

/* glibc has pthread_atfork only in its static part, which this library does not link. */
static bool watch_forks(void)
{
    typedef void handler(void);
    void *function = dlsym(RTLD_DEFAULT, "__register_atfork") ?: dlsym(RTLD_DEFAULT, "pthread_atfork");

    return function && !((int (*)(handler *, handler *, handler *, void *))function)(
                           lock_imports, unlock_imports, stop_in_child, NULL);
}

/* So that a library which a P/Invoke loads is hooked before its first call. */
static void hook_new_libraries(void)
{
    atomic_fetch_add(&state.lookups, 1);
    if (atomic_load(&hooks.sampler.blocks) &&
        imports_loads(&hooked_imports) != atomic_load(&hooks.sampler.loads))
        atomic_store(&hooks.sampler.loads, imports_redirect(&hooked_imports, true).loads);
    atomic_fetch_sub(&state.lookups, 1);
}

void native_sampling_init(const void *runtime_function, void (*send)(const struct native_record *record))
{
    hooked_imports.runtime_code = (uintptr_t)runtime_function;
    hooks.sampler.send = send;
    hooks.before_lookup = hook_new_libraries;
}

static bool prepare(void)
{
    void *memory;

    if (state.blocks)
        return true;
    memory = mmap(NULL, sizeof(*state.blocks), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    if (!watch_forks()) {
        munmap(memory, sizeof(*state.blocks));
        return false;
    }
    madvise(memory, sizeof(*state.blocks), MADV_NOHUGEPAGE);
    imports_resolve(&hooked_imports);
    state.blocks = memory;
    return true;
}

static void send_status(void)
{
    hooks.sampler.send(&(struct native_record){.kind = BATCH_NATIVE,
                                               .news = NATIVE_STATUS,
                                               .address = (uintptr_t)send_status,
                                               .status = {state.last.libraries, state.last.unhooked}});
}

/* Undoing is not done while a lookup could still hook something. */
static void make_pass(void)
{
    bool is_alone = state.is_on || !atomic_load(&state.lookups);

    state.last = imports_redirect(&hooked_imports, state.is_on);
    state.passes_due -= state.last.is_whole && is_alone;
    state.loads = state.last.loads;
    atomic_store(&hooks.sampler.loads, state.loads);
    if (!state.is_on)
        madvise(state.blocks, sizeof(*state.blocks), MADV_DONTNEED);
}

/* Samples are taken only while every free is seen. */
void native_sampling_set(bool on)
{
    if (on != state.is_on && prepare()) {
        atomic_store(&hooks.sampler.blocks, NULL);
        madvise(state.blocks, sizeof(*state.blocks), MADV_DONTNEED);
        sampler_seed(&hooks.sampler, monotonic_ns());
        state.is_on = on;
        state.passes_due = PASSES_PER_CHANGE;
        make_pass();
        atomic_store(&hooks.sampler.blocks, on ? state.blocks : NULL);
    }
    if (on)
        send_status();
}

uint64_t native_sampling_keep_up(void)
{
    struct redirection before = state.last;

    if (state.is_on && imports_loads(&hooked_imports) != state.loads)
        state.passes_due = PASSES_PER_CHANGE;
    if (state.passes_due)
        make_pass();
    if (state.is_on && (state.last.libraries > before.libraries || state.last.unhooked > before.unhooked))
        send_status();
    return state.is_on || state.passes_due ? monotonic_ns() + KEEP_UP_NS : UINT64_MAX;
}

void native_sampling_tick(void)
{
    if (atomic_load(&hooks.sampler.blocks))
        sampler_tick(&hooks.sampler);
}
