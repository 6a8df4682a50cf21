#include "symbols/identities.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"

#define PAGE_BITS 10
#define MAX_TYPE_DEPTH 64
/* What a map spends on an id, and on a method in a page, with the page's own entry and lists. */
#define ID_BYTES 96
#define PAGE_BYTES 384
#define PLACE_BYTES 32
/* A method can run on one thread a moment before another reports its load. */
#define LOAD_LAG_NS (10 * NS_PER_MS)

struct method_list {
    struct method **methods;
    size_t count;
    size_t capacity;
};

struct page {
    struct method_list living;
    struct method_list ended; /* in order of their ends */
};

bool identities_are_full(const struct identities *identities)
{
    return identities->arena.bytes + identities->index_bytes > MAX_IDENTITY_BYTES;
}

static void *current(const struct map *map, uint64_t id)
{
    void **entry = map_find(map, id);

    return entry ? *entry : NULL;
}

static void make_current(struct identities *identities, struct map *map, uint64_t id, void *description)
{
    void **entry = map_get(map, id, sizeof(*entry));

    identities->arena.failed |= !entry;
    identities->index_bytes += entry && !*entry ? ID_BYTES : 0;
    if (entry)
        *entry = description;
}

static void forget(struct map *map, uint64_t id)
{
    void *entry = map_find(map, id);

    if (entry)
        map_remove(map, entry);
}

/* Whether the id can be given a new description. If not, it is left without one. */
static bool make_way(const struct identities *identities, struct map *map, uint64_t id)
{
    if (identities_are_full(identities))
        forget(map, id);
    return !identities_are_full(identities);
}

static void take_module(struct identities *identities, struct clr_Module given)
{
    const struct module *known = current(&identities->modules, given.ModuleID);
    SCOPED_MEMORY char *path = text_from_utf16(given.ModuleILPath);
    struct module *module;

    if ((known && path && !strcmp(known->path, path)) ||
        !make_way(identities, &identities->modules, given.ModuleID))
        return;
    module = arena_alloc(&identities->arena, sizeof(*module));
    if (module && (module->path = arena_keep_text(&identities->arena, path ? strdup(path) : NULL)))
        make_current(identities, &identities->modules, given.ModuleID, module);
}

static void take_type(struct identities *identities, struct clr_Type given)
{
    const struct type *known = current(&identities->types, given.TypeID);
    struct cursor ids = given.TypeParameters.bytes;
    SCOPED_MEMORY char *name = text_from_utf16(given.Name);
    struct type described = {.module = current(&identities->modules, given.ModuleID),
                             .token = given.TypeNameID,
                             .element_kind = given.CorElementType,
                             .argument_count = given.TypeParameterCount};
    uint64_t *argument_ids;
    struct type *type;

    if (known && name && !strcmp(known->name, name) && known->module == described.module &&
        known->token == described.token && known->argument_count == described.argument_count &&
        (!ids.left || !memcmp(known->argument_ids, ids.at, ids.left)))
        return;
    if (!make_way(identities, &identities->types, given.TypeID))
        return;
    described.name = arena_keep_text(&identities->arena, name ? strdup(name) : NULL);
    described.argument_ids = argument_ids = arena_alloc(&identities->arena, ids.left);
    type = arena_alloc(&identities->arena, sizeof(*type));
    if (!type || !argument_ids || !described.name)
        return;
    cursor_copy(&ids, argument_ids, ids.left);
    *type = described;
    make_current(identities, &identities->types, given.TypeID, type);
}

static const struct type *use_type(struct identities *identities, uint64_t id, unsigned depth)
{
    struct type *type = depth < MAX_TYPE_DEPTH ? current(&identities->types, id) : NULL;

    if (!type || type->arguments)
        return type;
    type->arguments = arena_alloc(&identities->arena, type->argument_count * sizeof(void *));
    for (uint32_t i = 0; type->arguments && i < type->argument_count; i++)
        type->arguments[i] = use_type(identities, type->argument_ids[i], depth + 1);
    return type->arguments ? type : NULL;
}

const struct type *identities_type(struct identities *identities, uint64_t id)
{
    return use_type(identities, id, 0);
}

static void take_details(struct identities *identities, struct clr_MethodDetails given)
{
    uint32_t count = (uint32_t)(given.TypeParameters.bytes.left / sizeof(uint64_t));
    struct instantiation *details =
        make_way(identities, &identities->instantiations, given.MethodID)
            ? arena_alloc(&identities->arena, sizeof(*details) + count * sizeof(void *))
            : NULL;

    if (!details)
        return;
    details->owner = identities_type(identities, given.TypeID);
    for (; details->argument_count < count; details->argument_count++)
        details->arguments[details->argument_count] =
            identities_type(identities, cursor_u64(&given.TypeParameters.bytes));
    make_current(identities, &identities->instantiations, given.MethodID, details);
}

#define for_each_page(number, method)                      \
    for (uint64_t number = (method)->address >> PAGE_BITS; \
         number <= ((method)->address + (method)->size - 1) >> PAGE_BITS; number++)

static void list_add(struct identities *identities, struct method_list *list, struct method *method)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    if (list && array_reserve(list->methods, list->capacity, list->count + 1))
        list->methods[list->count++] = method;
    else
        identities->arena.failed = true;
}

static struct method *find_living(const struct identities *identities, uint64_t address, uint32_t size)
{
    for_each_page (number, (&(struct method){.address = address, .size = size})) {
        const struct page *page = map_find(&identities->pages, number);

        for (size_t i = 0; page && i < page->living.count; i++) {
            struct method *method = page->living.methods[i];

            if (method->address < address + size && address < method->address + method->size)
                return method;
        }
    }
    return NULL;
}

static void end_method(struct identities *identities, struct method *method, uint64_t time_ns)
{
    method->ended_ns = time_ns;
    identities->changes++;
    for_each_page (number, method) {
        struct page *page = map_find(&identities->pages, number);

        for (size_t i = 0; page && i < page->living.count; i++)
            if (page->living.methods[i] == method)
                page->living.methods[i] = page->living.methods[--page->living.count];
        list_add(identities, page ? &page->ended : NULL, method);
    }
}

static void end_overlapping(struct identities *identities, const struct method *method)
{
    for (struct method *other; (other = find_living(identities, method->address, method->size));)
        end_method(identities, other, method->began_ns);
}

static void begin_method(struct identities *identities, struct method *method)
{
    for_each_page (number, method) {
        struct page *page = map_get(&identities->pages, number, sizeof(*page));

        identities->index_bytes += page && page->living.capacity ? PLACE_BYTES : PAGE_BYTES;
        list_add(identities, page ? &page->living : NULL, method);
    }
    *(identities->last ? &identities->last->next : &identities->first) = method;
    identities->last = method;
}

char *method_full_name(const struct clr_MethodVerbose *given)
{
    SCOPED_MEMORY char *owner = text_from_utf16(given->MethodNamespace);
    SCOPED_MEMORY char *name = text_from_utf16(given->MethodName);
    char *joined;

    return owner && name && asprintf(&joined, "%s%s%s", owner, *owner ? "." : "", name) >= 0 ? joined : NULL;
}

static bool is_news(const struct identities *identities, const struct method *given,
                    const struct method *known)
{
    if (!known)
        return true;
    /* A rundown is a little older than it looks. A load that was seen, with nothing missed since, knows
     * better. */
    if (given->from_rundown && !known->from_rundown && known->began_ns > identities->last_hole_ns)
        return false;
    if (known->address != given->address)
        return true;
    /* The image knows of funclets that the rundown may leave out. */
    if (method_is_precompiled(known) && method_is_precompiled(given))
        return given->size > known->size;
    return known->id != given->id || known->size != given->size || strcmp(known->name, given->name) != 0;
}

static void take_method(struct identities *identities, const struct event *event,
                        struct clr_MethodVerbose given)
{
    bool unloads = event->type->key == EVENT_MethodUnloadVerbose;
    SCOPED_MEMORY char *name = method_full_name(&given);
    struct method described = {
        .name = name,
        .id = given.MethodID,
        .address = given.MethodStartAddress,
        .size = given.MethodSize,
        .token = given.MethodToken,
        .flags = given.MethodFlags,
        .from_rundown = event->type->key != EVENT_MethodLoadVerbose,
        .module = current(&identities->modules, given.ModuleID),
        .module_id = given.ModuleID,
        .instantiation = current(&identities->instantiations, given.MethodID),
        .began_ns = event->time_ns,
        .ended_ns = NOT_ENDED,
    };
    struct method *method;

    identities->arena.failed |= !name;
    if (!name || !described.size || described.size > MAX_METHOD_BYTES || described.address >> 63)
        return;
    method = find_living(identities, described.address, described.size);
    /* An unload describes a method that was loaded before the trace as well as a rundown would have. */
    if (is_news(identities, &described, method)) {
        end_overlapping(identities, &described);
        if (identities_are_full(identities))
            return;
        described.name = arena_keep_text(&identities->arena, strdup(name));
        described.signature = arena_keep_text(&identities->arena, text_from_utf16(given.MethodSignature));
        method = arena_alloc(&identities->arena, sizeof(*method));
        if (identities->arena.failed)
            return;
        *method = described;
        begin_method(identities, method);
    }
    if (unloads) {
        end_method(identities, method, event->time_ns);
        forget(&identities->instantiations, given.MethodID);
    }
}

static void take_type_arguments(struct identities *identities, struct clr_TypeArguments given)
{
    struct method *method = find_living(identities, given.Address & INT64_MAX, 1);

    if (method && !identities_are_full(identities))
        method->image_arguments = arena_keep_text(&identities->arena, text_from_utf16(given.Names));
}

int identities_take(struct identities *identities, const struct event *event)
{
    switch (event->type->key) {
    case EVENT_MethodLoadVerbose:
    case EVENT_MethodUnloadVerbose:
    case EVENT_MethodDCStartVerbose:
    case EVENT_MethodDCEndVerbose:
        take_method(identities, event, FIELDS_OF(MethodVerbose, event));
        break;
    case EVENT_MethodDetails:
        take_details(identities, FIELDS_OF(MethodDetails, event));
        break;
    case EVENT_TypeArguments:
        take_type_arguments(identities, FIELDS_OF(TypeArguments, event));
        break;
    case EVENT_BulkType:
        for (struct payload values = FIELDS_OF(BulkType, event).Values; values.bytes.left;) {
            struct clr_Type type = clr_read_Type(&values);

            if (!values.bytes.failed)
                take_type(identities, type);
        }
        break;
    case EVENT_ModuleLoad:
    case EVENT_ModuleDCStart:
    case EVENT_ModuleDCEnd:
        take_module(identities, FIELDS_OF(Module, event));
        break;
    case EVENT_ModuleUnload:
        forget(&identities->modules, FIELDS_OF(Module, event).ModuleID);
        break;
    case EVENT_Lost:
    case EVENT_Gaps:
        identities->last_hole_ns = event->time_ns;
        break;
    default:
        break;
    }
    return identities->arena.failed ? -ENOMEM : 0;
}

const struct method *identities_method_at(const struct identities *identities, uint64_t address)
{
    return find_living(identities, address & INT64_MAX, 1);
}

static size_t count_ended_before(const struct method_list *ended, uint64_t time_ns)
{
    size_t first = 0;

    for (size_t end = ended->count; first < end;) {
        size_t middle = first + (end - first) / 2;

        if (ended->methods[middle]->ended_ns < time_ns)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

const struct method *identities_method_then(const struct identities *identities, uint64_t address,
                                            uint64_t time_ns)
{
    const struct page *page = map_find(&identities->pages, address >> PAGE_BITS);
    const struct method *found = NULL;

    for (size_t i = page ? count_ended_before(&page->ended, time_ns) : 0;
         page && !found && i < page->ended.count; i++) {
        const struct method *method = page->ended.methods[i];

        if (address - method->address < method->size)
            found = method;
    }
    if (!found)
        found = identities_method_at(identities, address);
    return found && (found->from_rundown || method_is_precompiled(found) ||
                     found->began_ns <= time_ns + LOAD_LAG_NS)
               ? found
               : NULL;
}

const struct module *identities_module_of(const struct identities *identities, const struct method *method)
{
    return method->module ? method->module : current(&identities->modules, method->module_id);
}

static void release_page(void *value)
{
    struct page *page = value;

    free(page->living.methods);
    free(page->ended.methods);
}

void identities_free(struct identities *identities)
{
    map_clear(&identities->modules, NULL);
    map_clear(&identities->types, NULL);
    map_clear(&identities->instantiations, NULL);
    map_clear(&identities->pages, release_page);
    arena_free(&identities->arena);
}
