#include "heap/walk/walk.h"

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "heap/walk/added_names.h"

/* The least that an item takes, which bounds how many an event can have. */
#define NODE_BYTES 28
#define EDGE_BYTES 8

static int add_root(struct heap_walk *walk, struct walked_root root)
{
    if (!root.group)
        return -ENOMEM;
    root.group->roots += root.address != 0;
    return root.address && !(root.group->flags & ROOT_WEAK) ? growing_add(walk->roots, root) : 0;
}

static int take_roots(struct heap_walk *walk, struct payload values)
{
    static const enum root_kind kinds[] = {[WALKED_ROOT_STACK] = ROOT_STACK,
                                           [WALKED_ROOT_FINALIZER] = ROOT_FINALIZER,
                                           [WALKED_ROOT_HANDLE] = ROOT_HANDLE};
    struct root_group *group = NULL;
    int result = 0;

    while (values.bytes.left && !result) {
        struct clr_RootEdge root = clr_read_RootEdge(&values);
        enum root_kind kind = root.GCRootKind < ARRAY_SIZE(kinds) ? kinds[root.GCRootKind] : ROOT_OTHER;
        uint32_t flags = root.GCRootFlag % (1U << ROOT_FLAG_COUNT);

        if (!group || group->kind != kind || group->flags != flags)
            group = heap_graph_group(&walk->graph, kind, flags, "");
        result = add_root(walk, (struct walked_root){root.RootedNodeAddress, group, root.GCRootID});
    }
    walk->has_hole |= values.bytes.failed;
    return result;
}

static int take_static(struct heap_walk *walk, uint32_t key, enum root_kind kind, uint64_t address,
                       struct utf16 field)
{
    SCOPED_MEMORY char *name = text_from_utf16(field);
    struct walked_root root = {address, name ? heap_graph_group(&walk->graph, kind, 0, name) : NULL, 0};

    if (!root.group)
        return -ENOMEM;
    root.group->is_unloadable |= key == EVENT_UnloadableStaticFields;
    return key == EVENT_GCBulkRootStaticVar ? growing_add(walk->statics, root)
                                            : growing_add(walk->class_statics, root);
}

static int take_statics(struct heap_walk *walk, uint32_t key, struct payload values)
{
    int result = 0;

    while (values.bytes.left && !result) {
        if (key == EVENT_GCBulkRootStaticVar) {
            struct clr_RootStatic root = clr_read_RootStatic(&values);

            result = take_static(walk, key, ROOT_STATIC, root.ObjectID, root.FieldName);
        } else {
            struct clr_StaticField field = clr_read_StaticField(&values);

            result = take_static(walk, key, field.IsThreadStatic ? ROOT_THREAD_STATIC : ROOT_STATIC,
                                 field.ObjectID, field.Name);
        }
    }
    walk->has_hole |= values.bytes.failed;
    return result;
}

int heap_walk_settle_statics(struct heap_walk *walk, bool with_classes)
{
    struct map named = {0}; /* by object */
    int result = 0;

    for (size_t i = 0; with_classes && i < walk->class_statics.count && !result; i++) {
        struct walked_root root = walk->class_statics.items[i];

        result = add_root(walk, root);
        if (root.group->kind == ROOT_STATIC && !map_get(&named, root.address, 1))
            result = -ENOMEM;
    }
    for (size_t i = 0; i < walk->statics.count && !result; i++)
        if (!map_find(&named, walk->statics.items[i].address))
            result = add_root(walk, walk->statics.items[i]);
    map_clear(&named, NULL);
    return result;
}

static int take_dependents(struct heap_walk *walk, struct payload values)
{
    int result = 0;

    while (values.bytes.left && !result) {
        struct clr_DependentEdge handle = clr_read_DependentEdge(&values);

        if (handle.GCKeyNodeID && handle.GCValueNodeID)
            result = growing_add(walk->dependents,
                                 (struct dependent_handle){handle.GCKeyNodeID, handle.GCValueNodeID});
    }
    walk->has_hole |= values.bytes.failed;
    return result;
}

/* Returns 1 + the type's number, or 0 without memory. */
static uint32_t number_type(struct heap_walk *walk, uint64_t id)
{
    __typeof__(walk->type_cache[0]) *cached = &walk->type_cache[id / 8 % TYPE_CACHE];
    uint32_t *number;

    if (cached->number && cached->id == id)
        return cached->number;
    number = map_get(&walk->type_numbers, id, sizeof(*number));
    if (number && !*number && !growing_add(walk->graph.types, (struct graph_type){0}))
        *number = (uint32_t)walk->graph.types.count;
    cached->id = id;
    return cached->number = number ? *number : 0;
}

static int take_nodes(struct heap_walk *walk, struct payload values)
{
    size_t most = values.bytes.left / NODE_BYTES + 1;
    size_t count = walk->graph.objects.count;

    if (!count)
        walk->graph.ranges.count = 0; /* they were from before the GC */
    if (!growing_reserve(walk->addresses, most) || !growing_reserve(walk->graph.objects, most) ||
        !growing_reserve(walk->first_references, most))
        return -ENOMEM;
    for (; values.bytes.left; count++) {
        struct clr_Node node = clr_read_Node(&values);
        uint32_t type = number_type(walk, node.TypeID);

        if (!type)
            return -ENOMEM;
        walk->too_large = count >= MAX_OBJECTS || type >= MAX_HEAP_TYPES ||
                          node.EdgeCount > MAX_REFERENCES - walk->references_announced;
        if (walk->too_large || values.bytes.failed)
            break;
        walk->addresses.items[count] = node.Address;
        walk->graph.objects.items[count] = (struct heap_object){node.Size, type - 1, GEN_UNKNOWN};
        walk->first_references.items[count] = (uint32_t)walk->references_announced;
        walk->references_announced += node.EdgeCount;
    }
    walk->addresses.count = walk->graph.objects.count = walk->first_references.count = count;
    walk->has_hole |= values.bytes.failed;
    return 0;
}

static int take_edges(struct heap_walk *walk, struct payload values)
{
    size_t count = walk->references.count;

    walk->too_large = count > MAX_REFERENCES;
    if (!growing_reserve(walk->references, values.bytes.left / EDGE_BYTES + 1))
        return -ENOMEM;
    while (values.bytes.left)
        walk->references.items[count++] = clr_read_Edge(&values).Value;
    walk->references.count = count;
    walk->has_hole |= values.bytes.failed;
    return 0;
}

/* These four events start alike. */
static int take_numbered(struct heap_walk *walk, uint32_t key, struct payload payload)
{
    static int (*const takers[])(struct heap_walk *, struct payload) = {take_roots, take_dependents,
                                                                        take_nodes, take_edges};
    struct clr_GCBulkNode bulk = clr_read_GCBulkNode(&payload);
    uint32_t kind = key - EVENT_GCBulkRootEdge;

    walk->has_hole |= bulk.Index != walk->next_index[kind]++;
    return takers[kind](walk, bulk.Values);
}

static int take_range(struct heap_walk *walk, struct clr_GCGenerationRange range)
{
    if (!range.RangeUsedLength || range.Generation >= GENERATION_COUNT)
        return 0;
    return growing_add(walk->graph.ranges,
                       (struct generation_range){range.RangeStart, range.RangeStart + range.RangeUsedLength,
                                                 range.Generation});
}

static bool has_begun(const struct heap_walk *walk)
{
    return walk->graph.objects.count || walk->roots.count || walk->statics.count || walk->references.count;
}

int heap_walk_take(struct heap_walk *walk, const struct event *event)
{
    struct payload payload = event->payload;
    uint32_t key = event->type->key;

    walk->too_large |= walk->roots.count + walk->statics.count + walk->class_statics.count +
                           walk->dependents.count + walk->graph.ranges.count + walk->stack_names.count +
                           map_count(&walk->graph.groups) >
                       MAX_ROOTS;
    if (walk->stage == WALK_ENDED || walk->too_large)
        return 0;
    if (key == EVENT_BulkType)
        return identities_take(&walk->identities, event);
    if (key == EVENT_GCStart) {
        struct clr_GCStart start = clr_read_GCStart(&payload);

        if (has_begun(walk)) { /* its end was lost */
            walk->has_hole = true;
            walk->stage = WALK_ENDED;
            return 0;
        }
        walk->stage = start.Depth == GEN2 && start.Type != GC_BACKGROUND &&
                              start.Count == (walk->wanted_number ?: start.Count)
                          ? WALK_IN_GC
                          : WALK_AWAITED;
        walk->number = start.Count;
        walk->graph.ranges.count = 0;
    }
    if (walk->stage != WALK_IN_GC)
        return 0;
    if (key == EVENT_GCEnd)
        walk->stage = has_begun(walk) ? WALK_ENDED : WALK_AWAITED;
    if (key >= EVENT_GCBulkRootEdge && key <= EVENT_GCBulkEdge)
        return take_numbered(walk, key, payload);
    if (key == EVENT_GCBulkRootStaticVar)
        return take_statics(walk, key, clr_read_GCBulkRootStaticVar(&payload).Values);
    if (key == EVENT_StaticFields || key == EVENT_UnloadableStaticFields)
        return take_statics(walk, key, clr_read_StaticFields(&payload).Values);
    return key == EVENT_GCGenerationRange ? take_range(walk, clr_read_GCGenerationRange(&payload))
                                          : added_names_take(walk, key, payload);
}

bool heap_walk_is_whole(const struct heap_walk *walk)
{
    /* The runtime sends the last of its roots with the last of its objects. */
    return walk->stage == WALK_ENDED && !walk->has_hole && !walk->too_large && walk->graph.objects.count &&
           walk->next_index[0] && walk->references.count == walk->references_announced;
}

void heap_walk_free(struct heap_walk *walk)
{
    free(walk->addresses.items);
    free(walk->first_references.items);
    free(walk->references.items);
    free(walk->roots.items);
    free(walk->statics.items);
    free(walk->class_statics.items);
    free(walk->dependents.items);
    free(walk->edge_fields.items);
    free(walk->stack_names.items);
    heap_graph_free(&walk->graph);
    map_clear(&walk->type_numbers, NULL);
    identities_free(&walk->identities);
}
