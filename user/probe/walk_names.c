#include "probe/walk_names.h"

#include <stdlib.h>

#include "base/util.h"
#include "probe/runtime/statics.h"

/* With the longest name after it, in UTF-16, an event still fits a batch. */
#define EVENT_BYTES 16384
#define MAX_LISTINGS 16
#define TYPE_FLAG_ARRAY 0x8
#define ELEMENT_CLASS 0x12
#define ELEMENT_ARRAY 0x1d

struct listing {
    struct walk_names *names;
    const struct walked_runtime *runtime;
};

/* Only those that are never unloaded. Another is added if the walk has an object of one of its types, which
 * also keeps it; the statics of a dead one point anywhere. False if an unload came in between. */
static bool list_modules(struct walk_names *names, const struct walked_runtime *runtime)
{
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
    struct listing *listing = context;
    struct walk_names *names = listing->names;
    struct com_object *threads;

    for (int tries = 0; tries < MAX_LISTINGS && !list_modules(names, listing->runtime); tries++)
        ;
    threads = enumerate_threads(listing->runtime->info);
    names->threads.count = 0;
    for (uintptr_t thread; (thread = enumerator_next(threads)) && growing_reserve(names->threads, 1);)
        names->threads.items[names->threads.count++] = thread;
    release_object(threads);
    return NULL;
}

/* The runtime gives those lists only to a thread that has never run managed code. */
void walk_names_prepare(struct walk_names *names, const struct walked_runtime *runtime)
{
    struct listing listing = {names, runtime};
    pthread_t thread;

    if (!pthread_create(&thread, NULL, list_all, &listing))
        pthread_join(thread, NULL);
}

void walk_names_note(struct walk_names *names, uint32_t key, struct payload payload)
{
    if (key == EVENT_GCBulkRootStaticVar)
        names->domain = clr_read_GCBulkRootStaticVar(&payload).AppDomainID;
    if (key != EVENT_GCBulkNode)
        return;
    for (payload = clr_read_GCBulkNode(&payload).Values; payload.bytes.left;) {
        uint64_t type = clr_read_Node(&payload).TypeID;
        uint64_t *recent = &names->recent_types[type / 8 % RECENT_TYPES];

        if (*recent != type && type && !payload.bytes.failed && map_get(&names->types, type, 1))
            *recent = type;
    }
}

/* Both kinds of event start with a count and the runtime's instance, and then have their items. */
struct sender {
    struct pacing *pacing;
    uint32_t tid;
    struct type_names types;
    FILE *out;
    char *text;
    size_t text_size;
    uint32_t key;
    uint32_t count;
    struct buffer event;
};

static void send_event(struct sender *sender)
{
    struct staging_key key = {KEYWORD_HEAP_DUMP, sender->pacing->token, (uint8_t)(sender->key >> 16),
                              LEVEL_INFORMATIONAL};
    struct record record = {
        .tid = sender->tid, .payload_size = (uint32_t)sender->event.size, .id = (uint16_t)sender->key};

    sender->pacing->given_up |= sender->event.failed;
    if (sender->count && !sender->pacing->given_up) {
        memcpy(sender->event.bytes, &sender->count, sizeof(sender->count));
        staging_add(sender->pacing->staging, key, &record, NULL, sender->event.bytes);
        pacing_count(sender->pacing, &record);
    }
    sender->count = 0;
    sender->event.size = 0;
}

static struct buffer *begin_item(struct sender *sender, uint32_t key)
{
    if (key != sender->key || sender->event.size >= EVENT_BYTES)
        send_event(sender);
    sender->key = key;
    if (!sender->count++) {
        buffer_u32(&sender->event, 0);
        buffer_u16(&sender->event, 0);
    }
    return &sender->event;
}

/* What has been written since the last call. */
static const char *take_text(struct sender *sender)
{
    putc('\0', sender->out);
    sender->pacing->given_up |= fflush(sender->out) || ferror(sender->out);
    rewind(sender->out);
    return sender->pacing->given_up ? "" : sender->text;
}

/* As the runtime's own event, so that other tools find the names too. */
static void send_type(struct sender *sender, uintptr_t type, struct statics_search *search,
                      struct map *modules)
{
    bool is_named = type_names_write(&sender->types, type, sender->out);
    const char *name = take_text(sender);
    struct class_info class = {0};
    bool is_array = !get_class_info(sender->types.info, type, &class);
    struct buffer *event;

    if (!is_named)
        return;
    if (!strcmp(name, "System.Object[]"))
        search->object_array = type;
    if (!is_array)
        map_get(modules, class.module, 1);
    event = begin_item(sender, EVENT_BulkType);
    buffer_u64(event, type);
    buffer_u64(event, class.module);
    buffer_u32(event, class.token);
    buffer_u32(event, is_array ? TYPE_FLAG_ARRAY : 0);
    buffer_u8(event, is_array ? ELEMENT_ARRAY : ELEMENT_CLASS);
    buffer_utf16(event, name);
    buffer_u32(event, 0); /* its arguments are in its name */
}

static void send_field(void *context, const struct static_field *field)
{
    struct sender *sender = context;
    bool is_named = type_names_write(&sender->types, field->owner, sender->out);
    const char *name;
    struct buffer *event;

    putc('.', sender->out);
    ecma_write_field(&field->module->ecma, field->token, sender->out);
    name = take_text(sender);
    if (!is_named)
        return;
    event = begin_item(sender, EVENT_StaticFields);
    buffer_u64(event, field->object);
    buffer_u8(event, field->per_thread);
    buffer_utf16(event, name);
}

static void send_all(struct sender *sender, struct walk_names *names, const struct walked_runtime *runtime)
{
    struct statics_search search = {.names = &sender->types,
                                    .runtime_major = runtime->major,
                                    .domain = names->domain,
                                    .threads = names->threads.items,
                                    .thread_count = names->threads.count,
                                    .modules = &names->modules,
                                    .visit = send_field,
                                    .context = sender};
    const void *type;

    map_for_each (&names->types, type)
        send_type(sender, *(const uint64_t *)map_key_of(type, &(size_t){0}), &search, &names->modules);
    statics_find(&search);
    send_event(sender);
}

void walk_names_send(struct walk_names *names, const struct walked_runtime *runtime, struct pacing *pacing,
                     uint32_t tid)
{
    struct own_memory memory;
    struct sender sender = {.pacing = pacing, .tid = tid, .types = {runtime->info, &memory}};

    own_memory_open(&memory);
    sender.out = open_memstream(&sender.text, &sender.text_size);
    pacing->given_up |= !sender.out;
    if (!pacing->given_up)
        send_all(&sender, names, runtime);
    if (sender.out)
        fclose(sender.out);
    free(sender.text);
    buffer_free(&sender.event);
    map_clear(&sender.types.modules, NULL);
    own_memory_close(&memory);
}

void walk_names_clear(struct walk_names *names)
{
    map_clear(&names->types, NULL);
    map_clear(&names->modules, NULL);
    free(names->threads.items);
    *names = (struct walk_names){0};
}
