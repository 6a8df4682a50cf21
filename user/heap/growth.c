#include "heap/growth.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "base/util.h"

/* Its key holds its names. */
static struct change *change_of(struct map *map, const char *type_name, const struct root_group *root)
{
    __attribute__((cleanup(buffer_free))) struct buffer key = {0};
    size_t type_size = type_name ? strlen(type_name) + 1 : 0;
    struct change *change;
    const char *kept;

    buffer_add(&key, type_name, type_size);
    if (root) {
        buffer_add(&key, root->name, strlen(root->name) + 1);
        buffer_u32(&key, root->kind);
    }
    change = key.failed ? NULL : map_get_key(map, key.bytes, key.size, sizeof(*change));
    if (!change)
        return NULL;
    kept = map_key_of(change, &(size_t){0});
    change->type_name = type_name ? kept : NULL;
    change->root_name = root ? kept + type_size : NULL;
    change->root_kind = root ? root->kind : ROOT_OTHER;
    return change;
}

static bool add(struct change *change, struct heap_amount amount, int sign)
{
    if (!change)
        return false;
    change->count += sign * (int64_t)amount.count;
    change->bytes += sign * (int64_t)amount.bytes;
    change->retained_bytes += sign * (int64_t)amount.retained_bytes;
    return true;
}

static bool add_objects(struct growth *growth, const struct snapshot *snapshot, int sign)
{
    struct map changes = {0}; /* the numbers of a root and a type -> its entry in `by_both` */
    bool added = true;

    for (uint32_t node = 0; added && node < snapshot->graph.objects.count; node++) {
        struct heap_object object = snapshot->graph.objects.items[node];
        uint32_t group = snapshot->group_numbers[node];
        struct change **change;

        if (snapshot_is_tracing(snapshot, node))
            continue;
        change = map_get(&changes, (uint64_t)group << TYPE_BITS | object.type, sizeof(void *));
        if (change && !*change)
            *change =
                change_of(&growth->by_both, snapshot_type_of(snapshot, node)->name, snapshot->groups[group]);
        added = change &&
                add(*change, (struct heap_amount){heap_graph_weight(&snapshot->graph, node), object.bytes, 0},
                    sign);
    }
    map_clear(&changes, NULL);
    return added;
}

int growth_add(struct growth *growth, const struct snapshot *snapshot, int sign)
{
    bool added = add_objects(growth, snapshot, sign);

    *(sign < 0 ? &growth->older_has_unknown : &growth->newer_has_unknown) = snapshot->types.has_unknown;
    for (size_t i = 0; added && i < snapshot->types.count; i++) {
        const struct heap_type *type = snapshot->types.items[i];
        struct change *change = change_of(&growth->by_type, type->name, NULL);

        if ((added = add(change, type->all, sign))) {
            change->id_count += sign * (int64_t)type->id_count;
            change->is_unknown = type->is_unknown;
        }
    }
    for (size_t i = 0; i < snapshot->group_count; i++) {
        const struct root_group *group = snapshot->groups[i];

        if (group->kind != ROOT_TRACING)
            added &= add(change_of(&growth->by_root, NULL, group),
                         (struct heap_amount){group->objects, group->bytes, 0}, sign);
    }
    return added ? 0 : -ENOMEM;
}

static int compare_changes(const void *a, const void *b)
{
    const struct change *first = *(const void *const *)a;
    const struct change *second = *(const void *const *)b;

    return descending_signed(first->bytes, second->bytes);
}

static const struct change **sorted(const struct map *map, size_t *count)
{
    const struct change **changes = calloc(map_count(map) + 1, sizeof(void *));
    const struct change *change;

    if (!changes)
        return NULL;
    map_for_each (map, change)
        if (change->count || change->bytes || change->retained_bytes)
            changes[(*count)++] = change;
    qsort(changes, *count, sizeof(void *), compare_changes);
    return changes;
}

static struct change *type_of(const struct growth *growth, const struct change *part)
{
    return map_find_key(&growth->by_type, part->type_name, strlen(part->type_name) + 1);
}

/* A type that one snapshot lacks may be among that one's unknown types. */
static bool is_unmatched(const struct growth *growth, const struct change *type)
{
    return type->id_count &&
           (type->is_unknown || (type->id_count > 0 ? growth->older_has_unknown : growth->newer_has_unknown));
}

static bool move(struct change *from, struct change *to)
{
    if (!to)
        return false;
    to->count += from->count;
    to->bytes += from->bytes;
    from->count = from->bytes = from->retained_bytes = 0;
    return true;
}

static bool merge_unmatched(struct growth *growth)
{
    struct change *change;
    bool merged = true;

    map_for_each (&growth->by_type, change)
        if (is_unmatched(growth, change))
            merged &= move(change, change_of(&growth->by_type, UNMATCHED_TYPES, NULL));
    map_for_each (&growth->by_both, change) {
        struct root_group root = {.kind = change->root_kind, .name = change->root_name};

        if (merged && is_unmatched(growth, type_of(growth, change)))
            merged = move(change, change_of(&growth->by_both, UNMATCHED_TYPES, &root));
    }
    return merged;
}

int growth_finish(struct growth *growth)
{
    const struct change *part;

    if (!merge_unmatched(growth))
        return -ENOMEM;
    map_for_each (&growth->by_both, part) {
        struct change *type = type_of(growth, part);

        if (part->bytes > type->root_bytes) {
            type->root_kind = part->root_kind;
            type->root_name = part->root_name;
            type->root_bytes = part->bytes;
        }
    }
    growth->types = sorted(&growth->by_type, &growth->type_count);
    growth->roots = sorted(&growth->by_root, &growth->root_count);
    return growth->types && growth->roots ? 0 : -ENOMEM;
}

void growth_free(struct growth *growth)
{
    map_clear(&growth->by_type, NULL);
    map_clear(&growth->by_root, NULL);
    map_clear(&growth->by_both, NULL);
    free(growth->types);
    free(growth->roots);
    *growth = (struct growth){0};
}
