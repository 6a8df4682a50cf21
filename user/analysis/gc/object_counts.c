#include "analysis/gc/object_counts.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "clr/enums.h"

/* Past these, further types are counted without a name, and the destruction of further handles without a
 * kind. */
#define MAX_COUNTED_TYPES 1000000
#define MAX_HANDLES 10000000
#define HANDLE_PINNED 3
#define UNKNOWN_TYPE "[unknown]"

static struct type_count *count_of(struct type_counts *counts, const char *name)
{
    struct type_count *count = map_find_key(&counts->by_name, name, strlen(name) + 1);

    if (count)
        return count;
    if (!*name || map_count(&counts->by_name) >= MAX_COUNTED_TYPES)
        name = UNKNOWN_TYPE;
    count = map_get_key(&counts->by_name, name, strlen(name) + 1, sizeof(*count));
    if (count)
        count->name = map_key_of(count, &(size_t){0});
    return count;
}

static int keep_handle(struct object_counts *objects, uint64_t id, uint32_t kind)
{
    uint32_t *known;

    if (map_count(&objects->handles) >= MAX_HANDLES)
        return 0;
    known = map_get(&objects->handles, id, sizeof(*known));
    return known ? (*known = kind + 1, 0) : -ENOMEM;
}

static int take_pinned(struct object_counts *objects, struct clr_PinObjectAtGCTime pinned)
{
    SCOPED_MEMORY char *name = text_from_utf16(pinned.TypeName);
    struct type_count *count = name ? count_of(&objects->pinned, name) : NULL;

    if (!count)
        return -ENOMEM;
    count->in_this_gc = count->gc == objects->gcs ? count->in_this_gc + 1 : 1;
    count->gc = objects->gcs;
    count->most_in_a_gc = max_u64(count->most_in_a_gc, count->in_this_gc);
    count->count++;
    count->bytes += pinned.ObjectSize;
    /* This tells the kind of a handle that is older than the trace. */
    return map_find(&objects->handles, pinned.HandleID)
               ? 0
               : keep_handle(objects, pinned.HandleID, HANDLE_PINNED);
}

static int take_finalized(struct object_counts *objects, uint64_t type_id)
{
    bool has_room = map_count(&objects->finalized_by_id) < MAX_COUNTED_TYPES ||
                    map_find(&objects->finalized_by_id, type_id);
    uint64_t *count = map_get(&objects->finalized_by_id, has_room ? type_id : 0, sizeof(*count));

    return count ? (++*count, 0) : -ENOMEM;
}

static int name_finalized(struct object_counts *objects, uint64_t type_id, uint64_t *finalized)
{
    char **name = map_find(&objects->type_names, type_id);
    struct type_count *count = *finalized ? count_of(&objects->finalized, name && *name ? *name : "") : NULL;

    if (!count)
        return *finalized ? -ENOMEM : 0;
    count->count += *finalized;
    *finalized = 0;
    return 0;
}

static int take_types(struct object_counts *objects, struct payload values)
{
    while (values.bytes.left && map_count(&objects->type_names) < MAX_COUNTED_TYPES) {
        struct clr_Type type = clr_read_Type(&values);
        char **name = map_get(&objects->type_names, type.TypeID, sizeof(*name));
        uint64_t *finalized = map_find(&objects->finalized_by_id, type.TypeID);

        /* The runtime reuses an id after an unload. */
        if (!name || (*name && finalized && name_finalized(objects, type.TypeID, finalized)))
            return -ENOMEM;
        free(*name);
        *name = text_from_utf16(type.Name);
    }
    return 0;
}

/* The runtime sends the same event when a handle gets another object. */
static int take_set_handle(struct object_counts *objects, struct clr_SetGCHandle set)
{
    uint32_t kind = (uint32_t)min_u64(set.Kind, HANDLE_KIND_COUNT - 1);

    if (map_find(&objects->handles, set.HandleID))
        return 0;
    objects->handles_created[kind]++;
    return keep_handle(objects, set.HandleID, kind);
}

static void take_destroyed_handle(struct object_counts *objects, uint64_t id)
{
    uint32_t *known = map_find(&objects->handles, id);

    objects->handles_destroyed[(known ? *known : HANDLE_KIND_COUNT) - 1]++;
    if (known)
        map_remove(&objects->handles, known);
}

int object_counts_take(struct object_counts *objects, const struct event *event)
{
    switch (event->type->key) {
    case EVENT_GCStart:
        objects->gcs++;
        return 0;
    case EVENT_PinObjectAtGCTime:
        return take_pinned(objects, FIELDS_OF(PinObjectAtGCTime, event));
    case EVENT_FinalizeObject:
        return take_finalized(objects, FIELDS_OF(FinalizeObject, event).TypeID);
    case EVENT_BulkType:
        return take_types(objects, FIELDS_OF(BulkType, event).Values);
    case EVENT_SetGCHandle:
        return take_set_handle(objects, FIELDS_OF(SetGCHandle, event));
    case EVENT_DestroyGCHandle:
        take_destroyed_handle(objects, FIELDS_OF(DestroyGCHandle, event).HandleID);
        return 0;
    default:
        return 0;
    }
}

static int compare_counts(const void *a, const void *b)
{
    const struct type_count *first = *(const void *const *)a;
    const struct type_count *second = *(const void *const *)b;

    return descending(first->count, second->count) ?: strcmp(first->name, second->name);
}

static bool sort_counts(struct type_counts *counts)
{
    const struct type_count *count;

    counts->sorted = calloc(map_count(&counts->by_name) + 1, sizeof(void *));
    if (!counts->sorted)
        return false;
    map_for_each (&counts->by_name, count)
        counts->sorted[counts->count++] = count;
    qsort(counts->sorted, counts->count, sizeof(void *), compare_counts);
    return true;
}

int object_counts_finish(struct object_counts *objects)
{
    uint64_t *finalized;

    map_for_each (&objects->finalized_by_id, finalized)
        if (name_finalized(objects, *(const uint64_t *)map_key_of(finalized, &(size_t){0}), finalized))
            return -ENOMEM;
    return sort_counts(&objects->pinned) && sort_counts(&objects->finalized) ? 0 : -ENOMEM;
}

void object_counts_free(struct object_counts *objects)
{
    map_clear(&objects->pinned.by_name, NULL);
    map_clear(&objects->finalized.by_name, NULL);
    free(objects->pinned.sorted);
    free(objects->finalized.sorted);
    map_clear(&objects->finalized_by_id, NULL);
    map_clear(&objects->type_names, free_scoped);
    map_clear(&objects->handles, NULL);
}
