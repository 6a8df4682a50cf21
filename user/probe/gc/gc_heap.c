/* The runtime exports one table of the addresses of its variables, for debuggers (dacvars.h). The places in
 * it differ between versions, but the heap's lowest and highest address, its card table and the GC's object
 * always follow each other. */
#include "probe/gc/gc_heap.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"
#include "gctrace/providers.h"
#include "probe/runtime/own_memory.h"
#include "probe/runtime/runtime_calls.h"

/* The order of the methods is fixed within a major version of the GC's interface, which these all have. */
#define FIRST_KNOWN_RUNTIME 8
#define GET_NUMBER_OF_FINALIZABLE 10
#define GET_MEMORY_INFO 12
#define GET_LAST_GC_START_TIME 50
#define GET_NOW 52
#define ENUMERATE_CONFIGURATION_VALUES 80
#define GET_GENERATION_BUDGET 85

#define SEARCHED_ENTRIES 64
#define HEAP_ALIGNMENT 0x10000

#define GC_METHOD(object, slot, ...) \
    ((uint64_t(*)(struct com_object *, ##__VA_ARGS__))(object)->methods[slot])

struct library_search {
    struct link_map *library; /* the program at first */
    uintptr_t base;
};

/* The list does not change during this callback. */
static int find_library(struct dl_phdr_info *first, size_t size, void *context)
{
    struct library_search *search = context;

    (void)first;
    (void)size;
    while (search->library && search->library->l_addr != search->base)
        search->library = search->library->l_next;
    return 1;
}

/* In a single-file application the runtime is part of the program. A library's entry in the list is its
 * handle under glibc and musl. To get one by name, musl would open the file, with a lock that new threads
 * need. */
static uint64_t table_for_debuggers(struct com_object *info)
{
    struct library_search search = {0};
    Dl_info image = {0};

    if (dladdr(info->methods[0], &image) &&
        !dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &search.library)) {
        search.base = (uintptr_t)image.dli_fbase;
        dl_iterate_phdr(find_library, &search);
    }
    return (uintptr_t)dlsym(search.library ?: RTLD_DEFAULT, "g_dacTable");
}

static bool has_all_methods(struct own_memory *memory, uint64_t object)
{
    uint64_t methods = passing_word(memory, object, 0);

    for (int slot = 0; slot <= GET_GENERATION_BUDGET; slot++)
        if (!is_native_code(passing_word(memory, methods, slot)))
            return false;
    return true;
}

static struct com_object *find_object(struct com_object *info)
{
    uint64_t table = table_for_debuggers(info);
    struct own_memory memory;
    uint64_t found = 0;

    own_memory_open(&memory);
    for (int entry = 0; entry < SEARCHED_ENTRIES && !found; entry++) {
        uint64_t lowest = passing_word(&memory, passing_word(&memory, table, entry), 0);
        uint64_t highest = passing_word(&memory, passing_word(&memory, table, entry + 1), 0);
        uint64_t object = passing_word(&memory, passing_word(&memory, table, entry + 3), 0);

        if (lowest && lowest < highest && (lowest | highest) % HEAP_ALIGNMENT == 0 &&
            has_all_methods(&memory, object))
            found = object;
    }
    own_memory_close(&memory);
    return (struct com_object *)found;
}

static void get_memory_info(struct com_object *gc, struct gc_figures *figures)
{
    struct {
        uint64_t size_before, free_before, size_after, free_after;
    } generations[GC_FIGURES_GENERATIONS] = {0};
    uint64_t unused[2];
    void *skip = unused;

    /* The last argument asks for a GC of any kind. */
    GC_METHOD(gc, GET_MEMORY_INFO, void *, void *, void *, void *, void *, void *, void *, void *, void *,
              void *, void *, void *, void *, void *, void *, void *, int)
    (gc, skip, &figures->limit_bytes, skip, skip, skip, &figures->committed_bytes, skip, skip, skip,
     &figures->number, skip, skip, skip, skip, generations, skip, 0);
    for (int i = 0; i < GC_FIGURES_GENERATIONS; i++) {
        figures->size_bytes[i] = generations[i].size_after;
        figures->free_bytes[i] = generations[i].free_after;
    }
}

static struct com_object *object_of(struct gc_heap *heap, struct com_object *info, unsigned runtime_major)
{
    struct com_object *gc = atomic_load(&heap->object);

    if (!gc && runtime_major >= FIRST_KNOWN_RUNTIME && runtime_major <= LAST_KNOWN_RUNTIME)
        atomic_store(&heap->object, gc = find_object(info));
    return gc;
}

static void take_setting(struct gc_setting_values *settings, const char *name, const char *property, int type,
                         uint64_t value)
{
    static const char *const names[] = {
#define SETTING(id, name, unit, gc_name, ...) gc_name,
#include "gctrace/gc_settings.def"
    };

    (void)property;
    (void)type;
    for (enum gc_setting setting = 0; setting < GC_SETTING_COUNT; setting++) {
        if (!strcmp(name, names[setting])) {
            settings->known |= 1U << setting;
            settings->values[setting] = value;
        }
    }
}

struct gc_setting_values gc_heap_settings(struct gc_heap *heap, struct com_object *info,
                                          unsigned runtime_major)
{
    struct com_object *gc = object_of(heap, info, runtime_major);
    struct gc_setting_values settings = {0};

    if (gc)
        GC_METHOD(gc, ENUMERATE_CONFIGURATION_VALUES, void *, __typeof__(take_setting) *)
    (gc, &settings, take_setting);
    return settings;
}

struct gc_figures gc_heap_figures(struct gc_heap *heap, struct com_object *info, unsigned runtime_major)
{
    struct com_object *gc = object_of(heap, info, runtime_major);
    struct gc_figures figures = {0};

    if (!gc)
        return figures;
    get_memory_info(gc, &figures);
    figures.budget_bytes = GC_METHOD(gc, GET_GENERATION_BUDGET, int)(gc, 0);
    figures.waiting_for_finalizer = GC_METHOD(gc, GET_NUMBER_OF_FINALIZABLE)(gc);
    if (figures.number) {
        uint64_t started_ms = GC_METHOD(gc, GET_LAST_GC_START_TIME, int)(gc, 0);

        figures.age_ns = saturating_sub(GC_METHOD(gc, GET_NOW)(gc), started_ms) * NS_PER_MS;
    }
    return figures;
}
