#include "probe/gc/out_of_memory.h"

#include "base/util.h"
#include "clr/enums.h"
#include "probe/runtime/type_names.h"

#define WATCH_NS (2 * NS_PER_S)

static void set_watch(struct out_of_memory *watch, struct com_object *info, uint64_t since_ns)
{
    if (!atomic_exchange(&watch->watched_ns, since_ns) != !since_ns)
        monitor_event_pipe(info, since_ns ? MONITOR_EXCEPTIONS : 0);
}

void out_of_memory_note(struct out_of_memory *watch, struct com_object *info, uint32_t key,
                        const struct payload *payload)
{
    if (key != EVENT_GCTriggered || !reason_is_out_of_space(FIELDS_IN(GCTriggered, payload).Reason))
        return;
    pthread_mutex_lock(&watch->lock);
    set_watch(watch, info, monotonic_ns());
    pthread_mutex_unlock(&watch->lock);
}

void out_of_memory_tick(struct out_of_memory *watch, struct com_object *info, bool paused)
{
    if (!atomic_load(&watch->watched_ns))
        return;
    pthread_mutex_lock(&watch->lock);
    if (paused || monotonic_ns() > atomic_load(&watch->watched_ns) + WATCH_NS)
        set_watch(watch, info, paused ? monotonic_ns() : 0);
    pthread_mutex_unlock(&watch->lock);
}

bool out_of_memory_is(struct out_of_memory *watch, struct com_object *info, const uintptr_t *exception)
{
    static const char wanted[] = "System.OutOfMemoryException";
    struct type_names names = {.info = info};
    char name[sizeof(wanted) + 1] = {0};
    uintptr_t type = *exception;
    struct class_info class;
    FILE *out;

    /* The arguments of a generic type could need `names.memory`. */
    if (type == atomic_load(&watch->other_type) || !get_class_info(info, type, &class) ||
        class.argument_count)
        return false;
    out = fmemopen(name, sizeof(name), "w");
    if (!out)
        return false;
    type_names_write(&names, type, out);
    fclose(out);
    map_clear(&names.modules, NULL);
    if (!memcmp(name, wanted, sizeof(wanted)))
        return true;
    atomic_store(&watch->other_type, type);
    return false;
}
