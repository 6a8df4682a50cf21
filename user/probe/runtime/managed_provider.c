/* No interface leads to the managed half, so it is found in EventPipe's list of providers, and its callback
 * is replaced by one that passes on the calls that are needed. The places below are trusted only if they lead
 * from the library's own provider through the list and back to it. The list has no lock that can be had from
 * here, so every read is one that cannot fault. */
#include "probe/runtime/managed_provider.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "gctrace/providers.h"
#include "probe/runtime/own_memory.h"
#include "probe/runtime/runtime_calls.h"

/* In words: ep-provider.h, ep-config.h and dn-list.h, under src/native. */
#define PROVIDER_NAME 2
#define PROVIDER_CALLBACK 5
#define PROVIDER_CONTEXT 6
#define PROVIDER_CONFIG 7
#define CONFIG_PROVIDERS 0
#define LIST_HEAD 0
#define NODE_DATA 0
#define NODE_NEXT 1

#define MAX_PROVIDERS 4096
/* Contention, Threading, ThreadTransfer and WaitHandle: NativeRuntimeEventSource.Threading.cs. */
#define MANAGED_KEYWORDS (0x4000ULL | 0x10000ULL | 0x80000000ULL | 0x40000000000ULL)

typedef void whole_callback(const void *session, unsigned long is_enabled, uint8_t level,
                            uint64_t any_keywords, uint64_t all_keywords, void *filter, void *context);

/* The callback's context is the managed half's own, so this cannot be passed in. */
static struct {
    whole_callback *callback;
    pthread_t thread;
    atomic_bool is_enabled;
} managed;

static void pass_on_if_needed(const void *session, unsigned long is_enabled, uint8_t level,
                              uint64_t any_keywords, uint64_t all_keywords, void *filter, void *context)
{
    if (pthread_equal(pthread_self(), managed.thread) && !atomic_load(&managed.is_enabled) &&
        !(any_keywords & MANAGED_KEYWORDS))
        return;
    atomic_store(&managed.is_enabled, (uint32_t)is_enabled != 0);
    managed.callback(session, is_enabled, level, any_keywords, all_keywords, filter, context);
}

static bool has_runtimes_name(struct own_memory *memory, uint64_t provider)
{
    static const char *const names[] = PROVIDER_NAMES();
    const char *wanted = names[PROVIDER_RUNTIME];
    uint64_t name = passing_word(memory, provider, PROVIDER_NAME);

    for (size_t i = 0; i <= strlen(wanted); i++)
        if ((char)(passing_word(memory, name, (int64_t)i / 8) >> i % 8 * 8) != wanted[i])
            return false;
    return true;
}

static uint64_t find_managed_half(struct own_memory *memory, struct own_provider own)
{
    uint64_t list = passing_word(memory, passing_word(memory, own.handle, PROVIDER_CONFIG), CONFIG_PROVIDERS);
    uint64_t node = passing_word(memory, list, LIST_HEAD);
    bool has_met_own = false;
    uint64_t found = 0;

    for (int i = 0; node && i < MAX_PROVIDERS; i++, node = passing_word(memory, node, NODE_NEXT)) {
        uint64_t provider = passing_word(memory, node, NODE_DATA);
        uint64_t callback = passing_word(memory, provider, PROVIDER_CALLBACK);

        if (!callback || !has_runtimes_name(memory, provider))
            continue;
        if (provider == own.handle)
            has_met_own = callback == (uintptr_t)own.callback;
        else if (passing_word(memory, provider, PROVIDER_CONTEXT) && !is_native_code(callback))
            found = provider;
    }
    return has_met_own ? found : 0;
}

bool managed_provider_bypass(struct own_provider own, bool is_enabled)
{
    struct own_memory memory;
    uint64_t provider;
    uint64_t callback;

    own_memory_open(&memory);
    provider = find_managed_half(&memory, own);
    callback = passing_word(&memory, provider, PROVIDER_CALLBACK);
    own_memory_close(&memory);
    if (!provider)
        return false;
    managed.callback = (whole_callback *)callback;
    managed.thread = pthread_self();
    atomic_store(&managed.is_enabled, is_enabled);
    return atomic_compare_exchange_strong((_Atomic uint64_t *)provider + PROVIDER_CALLBACK, &callback,
                                          (uintptr_t)pass_on_if_needed);
}
