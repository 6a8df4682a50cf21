#include "heap/suspects/known_leaks.h"

#include "base/text.h"
#include "base/util.h"
#include "heap/suspects/suspects.h"

#define LEAST_ITEMS 50

/* Also by the short name of a nested type. */
static bool is_named(const char *name, const char *last_part)
{
    size_t before = strlen(name) - strlen(last_part);

    return strlen(name) >= strlen(last_part) && !strcmp(name + before, last_part) &&
           (!before || (text_after(name, "System.") && strchr(".+", name[before - 1])));
}

void known_leaks_note(struct leak_signs *signs, const struct heap_type *type, int64_t count)
{
    signs->timers += is_named(type->name, "TimerQueueTimer") ? count : 0;
    signs->registrations += is_named(type->name, "CallbackNode") ? count : 0;
}

static const struct path_step *pile_of(const struct leak_signs *signs)
{
    return signs->suspect->path.steps[signs->suspect->pile];
}

/* Whether they are about as many as the pile's items. */
static bool are_the_items(const struct leak_signs *signs, int64_t count)
{
    return count >= LEAST_ITEMS && count >= signs->suspect->count / 2;
}

static bool is_load_context(const struct leak_signs *signs)
{
    return signs->suspect->unloaded > 0;
}

/* The GC of the snapshot itself fills the queue, so it counts only if the thread was busy before. */
static bool is_finalizer_queue(const struct leak_signs *signs)
{
    return signs->suspect->path.root->kind == ROOT_FINALIZER && signs->suspect->count >= LEAST_ITEMS &&
           (signs->graph->finalizer_frames.count || ((signs->graph->lacks & LACKS_FIELDS) && signs->grew));
}

static bool is_pinned(const struct leak_signs *signs)
{
    return are_the_items(signs, signs->suspect->pinned) &&
           signs->suspect->gap_bytes >= signs->suspect->retained_bytes / 4;
}

/* A delegate with several targets has an array of delegates of its own type, which from .NET 11 on are each
 * within a struct. */
static bool is_event(const struct leak_signs *signs)
{
    const struct owned_path *path = &signs->suspect->path;
    size_t pile = signs->suspect->pile;

    if (signs->suspect->count < LEAST_ITEMS || !pile || pile + 1 == path->count)
        return false;
    if (path->fields[pile])
        return !strcmp(path->fields[pile], "_invocationList") || !strcmp(path->fields[pile], "_helperObject");
    return (!strcmp(pile_of(signs)->name, "System.Object[]") ||
            is_named(pile_of(signs)->name, "Wrapper[]")) &&
           path->steps[pile - 1]->type == path->steps[pile + 1]->type;
}

static bool is_registrations(const struct leak_signs *signs)
{
    return are_the_items(signs, signs->registrations) && signs->registrations >= signs->timers;
}

static bool is_timers(const struct leak_signs *signs)
{
    return are_the_items(signs, signs->timers);
}

static bool is_pool(const struct leak_signs *signs)
{
    const struct owned_path *path = &signs->suspect->path;
    const struct heap_type *largest = signs->suspect->contents[0].type;

    for (size_t i = saturating_sub(path->owned, 2); largest && largest->is_array && i <= signs->suspect->pile;
         i++) {
        const char *name = path->steps[i]->name;
        const char *pool = strstr(name, "Pool") ?: strstr(name, "RecyclableMemoryStreamManager");

        if (pool && pool < name + strcspn(name, "[<") && !strstr(name, "ThreadPool") &&
            !strstr(name, "ConnectionPool"))
            return true;
    }
    return false;
}

static bool is_growing_collection(const struct leak_signs *signs)
{
    const struct owned_path *path = &signs->suspect->path;
    bool has_collection = signs->suspect->count > 0 && path->root->kind != ROOT_FINALIZER;

    for (size_t i = path->owned; i <= signs->suspect->pile; i++)
        has_collection |= text_after(path->steps[i]->name, "System.Collections.") != NULL;
    return signs->grew && signs->suspect->existed && has_collection;
}

/* The first that fits is taken. */
static const struct known_leak leaks[] = {
    {"load-context", "an AssemblyLoadContext that was unloaded but is still held",
     "Drop this reference before you call Unload. Any object, Type or delegate from the context keeps all of "
     "it "
     "loaded, with its code.",
     is_load_context},
    {"finalizer-queue", "a finalizer queue that backs up",
     "One thread runs all finalizers, so make the one that it is in quick and keep it from blocking. Dispose "
     "these "
     "objects, and call GC.SuppressFinalize there.",
     is_finalizer_queue},
    {"pinned", "pinned objects that fragment the heap",
     "Free each GCHandle and dispose each MemoryHandle soon. Allocate a buffer that stays pinned with "
     "GC.AllocateArray(length, pinned: true), and use it again.",
     is_pinned},
    {"event-subscribers", "subscribers that never leave an event",
     "Unsubscribe with -= when a subscriber's work ends, as in its Dispose. The event keeps every subscriber "
     "alive.",
     is_event},
    {"cancellation-registrations", "registrations on a long-lived cancellation token",
     "Dispose what CancellationToken.Register returns, and each source from CreateLinkedTokenSource. Each "
     "lives as "
     "long as the token does.",
     is_registrations},
    {"timers", "timers that are never disposed",
     "Dispose each Timer when its work ends, and each CancellationTokenSource that has a timeout. A waiting "
     "timer "
     "keeps its callback and its state alive.",
     is_timers},
    {"pooled-buffers", "pooled buffers that are never trimmed",
     "Give the pool a limit on what it keeps, or rent from ArrayPool<T>.Shared, which gives back what is not "
     "in use.",
     is_pool},
    {"growing-collection", "a collection that only grows",
     "Remove entries when their use ends, or limit the collection's size or its entries' age, as MemoryCache "
     "does "
     "with SizeLimit and an expiration.",
     is_growing_collection},
};

const struct known_leak *known_leak_of(const struct leak_signs *signs)
{
    for (size_t i = 0; signs->suspect->path.root->kind != ROOT_OTHER && i < ARRAY_SIZE(leaks); i++)
        if (leaks[i].fits(signs))
            return &leaks[i];
    return NULL;
}

char *known_leak_owner(const struct leak_signs *signs, const struct known_leak *leak)
{
    const struct owned_path *path = &signs->suspect->path;
    const struct path_step *last = path->steps[path->count - 1];

    if (!path->owned && *path->root->name && !name_is_of_framework(path->root->name))
        return NULL;
    return leak && !path->is_users && last->type && last->type->is_users ? strdup(last->name) : NULL;
}
