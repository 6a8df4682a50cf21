#include "probe/walk/walk_names.h"

#include <stdlib.h>

#include "base/util.h"
#include "probe/runtime/statics.h"
#include "probe/walk/field_names.h"

#define MAX_LISTINGS 16
#define TYPE_FLAG_ARRAY 0x8
#define ELEMENT_CLASS 0x12
#define ELEMENT_ARRAY 0x1d

/* Only those that are never unloaded. Another is added if the walk has an object of one of its types, which
 * also keeps it; the statics of a dead one point anywhere. False if an unload came in between. */
static bool list_modules(struct walk_names *names)
{
    const struct walked_runtime *runtime = &names->runtime;
    uint64_t listed_ns = monotonic_ns();
    struct com_object *modules = enumerate_modules(runtime->info);
    bool held = unloads_hold(runtime->unloads, 0, listed_ns);

    for (uintptr_t module; held && (module = enumerator_next(modules));) {
        uint32_t flags = 0;

        if (get_module_image(runtime->info, module, &(const uint8_t *){NULL}, &flags) &&
            !(flags & MODULE_COLLECTIBLE))
            map_get(&names->modules, module, 1);
    }
    if (held)
        unloads_allow(runtime->unloads);
    release_object(modules);
    return held;
}

static void *list_all(void *context)
{
    struct walk_names *names = context;
    struct com_object *threads;

    for (int tries = 0; tries < MAX_LISTINGS && !list_modules(names); tries++)
        ;
    threads = enumerate_threads(names->runtime.info);
    names->roots.threads.count = 0;
    for (uintptr_t thread; (thread = enumerator_next(threads)) && !growing_add(names->roots.threads, thread);)
        ;
    release_object(threads);
    return NULL;
}

/* The runtime gives those lists only to a thread that has never run managed code. */
void walk_names_prepare(struct walk_names *names)
{
    pthread_t thread;

    if (!pthread_create(&thread, NULL, list_all, names))
        pthread_join(thread, NULL);
}

/* NULL without memory. */
static const struct reference_slots *slots_of(struct walk_names *names, uint64_t type)
{
    __typeof__(names->recent[0]) *recent = &names->recent[type / 8 % RECENT_TYPES];
    struct reference_slots *slots;

    if (recent->type == type)
        return recent->slots;
    slots = map_find(&names->types, type);
    if (!slots && (slots = map_get(&names->types, type, sizeof(*slots))))
        reference_slots_read(slots, type, names->runtime.major);
    recent->type = type;
    return recent->slots = slots;
}

static void note_nodes(struct walk_names *names, struct payload nodes)
{
    while (nodes.bytes.left) {
        struct clr_Node node = clr_read_Node(&nodes);
        const struct reference_slots *slots =
            nodes.bytes.failed || !node.TypeID ? NULL : slots_of(names, node.TypeID);

        if (slots && reference_slots_are_in_doubt(slots, node.EdgeCount))
            reference_slots_send(slots, &node, names->edges, &names->sender);
        names->edges += (uint32_t)node.EdgeCount;
    }
}

void walk_names_note(struct walk_names *names, uint32_t key, struct payload payload)
{
    if (key == EVENT_GCBulkRootStaticVar)
        names->domain = clr_read_GCBulkRootStaticVar(&payload).AppDomainID;
    else if (key == EVENT_GCBulkRootEdge)
        *names->sender.given_up |= stack_roots_note(&names->roots, payload) != 0;
    else if (key == EVENT_GCBulkNode)
        note_nodes(names, clr_read_GCBulkNode(&payload).Values);
}

struct naming {
    struct walk_sender *sender;
    struct type_names types;
};

/* As the runtime's own event, so that other tools find the names too. */
static void send_type(struct naming *naming, uintptr_t type, struct statics_search *search,
                      struct map *modules)
{
    bool is_named = type_names_write(&naming->types, type, naming->sender->text);
    const char *name = walk_sender_take_text(naming->sender);
    struct class_info class = {0};
    bool is_array = !get_class_info(naming->types.info, type, &class);
    struct buffer *event;

    if (!is_named)
        return;
    if (!strcmp(name, "System.Object[]"))
        search->object_array = type;
    if (!is_array)
        map_get(modules, class.module, 1);
    event = walk_sender_item(naming->sender, EVENT_BulkType);
    buffer_u64(event, type);
    buffer_u64(event, class.module);
    buffer_u32(event, class.token);
    buffer_u32(event, is_array ? TYPE_FLAG_ARRAY : 0);
    buffer_u8(event, is_array ? ELEMENT_ARRAY : ELEMENT_CLASS);
    buffer_utf16(event, name);
    buffer_u32(event, 0); /* its arguments are in its name */
}

static void send_static(void *context, const struct static_field *field)
{
    struct naming *naming = context;
    bool is_named = type_names_write(&naming->types, field->owner, naming->sender->text);
    const char *name;
    struct buffer *event;

    putc('.', naming->sender->text);
    ecma_write_field(&field->module->ecma, field->token, naming->sender->text);
    name = walk_sender_take_text(naming->sender);
    if (!is_named)
        return;
    event = walk_sender_item(naming->sender, field->module->flags & MODULE_COLLECTIBLE
                                                 ? EVENT_UnloadableStaticFields
                                                 : EVENT_StaticFields);
    buffer_u64(event, field->object);
    buffer_u8(event, field->per_thread);
    buffer_utf16(event, name);
}

static uintptr_t type_of(const struct reference_slots *slots)
{
    return *(const uint64_t *)map_key_of(slots, &(size_t){0});
}

static void send_all(struct walk_names *names, struct naming *naming)
{
    struct statics_search search = {.names = &naming->types,
                                    .runtime_major = names->runtime.major,
                                    .domain = names->domain,
                                    .threads = names->roots.threads.items,
                                    .thread_count = names->roots.threads.count,
                                    .modules = &names->modules,
                                    .visit = send_static,
                                    .context = naming};
    const struct reference_slots *slots;

    map_for_each (&names->types, slots)
        send_type(naming, type_of(slots), &search, &names->modules);
    map_for_each (&names->types, slots)
        field_names_send(&naming->types, type_of(slots), slots, &names->sender);
    statics_find(&search);
    stack_roots_send(&names->roots, names->runtime.threads, naming->types.memory, &names->sender);
    walk_sender_flush(&names->sender);
}

void walk_names_send(struct walk_names *names)
{
    struct own_memory memory;
    struct naming naming = {.sender = &names->sender, .types = {names->runtime.info, &memory}};

    own_memory_open(&memory);
    if (walk_sender_open_text(&names->sender))
        send_all(names, &naming);
    map_clear(&naming.types.modules, NULL);
    own_memory_close(&memory);
}

static void release_slots(void *slots)
{
    free(((struct reference_slots *)slots)->offsets);
}

void walk_names_clear(struct walk_names *names)
{
    walk_sender_free(&names->sender);
    map_clear(&names->types, release_slots);
    map_clear(&names->modules, NULL);
    stack_roots_free(&names->roots);
    *names = (struct walk_names){0};
}
