/* The nodes are the objects, then one for each group of roots, one for each kind of root, and the top one.
 * The types are one that the format keeps for undefined nodes, the graph's, and one for each of those nodes.
 */
#include "base/scope.h"
#include "base/util.h"
#include "heap/gcdump/gcdump.h"
#include "heap/gcdump/serialization.h"
#include "heap/heap_types.h"

#define TICKS_AT_1970 621355968000000000ULL
#define NS_PER_TICK 100

struct members {
    GROWING(uint32_t, nodes);
};

struct writer {
    const struct heap_graph *graph;
    struct buffer types;
    uint32_t type_count;
    uint32_t *type_bytes; /* of the first object of each of the graph's types */
    struct buffer offsets;
    struct buffer nodes;
    uint64_t total_bytes;
    bool is_too_large;
    bool failed;
};

static const char *const kind_names[ROOT_KIND_COUNT] = {
    [ROOT_STATIC] = "[static vars]",       [ROOT_THREAD_STATIC] = "[thread static vars]",
    [ROOT_HANDLE] = "[StrongHandle]",      [ROOT_STACK] = "[local vars]",
    [ROOT_FINALIZER] = "[FinalizerQueue]", [ROOT_DEPENDENT] = "[Dependent Handles]",
};

static uint32_t add_type(struct writer *writer, const char *name, uint32_t bytes)
{
    serialization_put_text(&writer->types, name);
    buffer_u32(&writer->types, bytes);
    buffer_u32(&writer->types, UINT32_MAX); /* no module */
    return writer->type_count++;
}

static void add_types(struct writer *writer)
{
    const struct heap_graph *graph = writer->graph;

    for (size_t i = graph->objects.count; i--;) {
        writer->is_too_large |= graph->objects.items[i].bytes > INT32_MAX;
        writer->type_bytes[graph->objects.items[i].type] = (uint32_t)graph->objects.items[i].bytes;
        writer->total_bytes += graph->objects.items[i].bytes;
    }
    add_type(writer, "UNDEFINED", 0);
    for (size_t i = 0; i < graph->types.count; i++) {
        char *name = strdup(graph->types.items[i].name);

        if (name && *name != '[')
            name_drop_arity(name);
        writer->failed |= !name;
        add_type(writer, name ?: "", writer->type_bytes[i]);
        free(name);
    }
}

/* Returns its index. With `bytes` of 0 it has its type's. */
static uint32_t begin_node(struct writer *writer, uint32_t type, uint32_t bytes, uint32_t references)
{
    buffer_u32(&writer->offsets, (uint32_t)writer->nodes.size);
    serialization_put_compressed(&writer->nodes, (int32_t)(type << 1 | (bytes != 0)));
    if (bytes)
        serialization_put_compressed(&writer->nodes, (int32_t)bytes);
    serialization_put_compressed(&writer->nodes, (int32_t)references);
    return (uint32_t)(writer->offsets.size / sizeof(uint32_t) - 1);
}

/* A dependent handle becomes a reference from its key to its value. NO_OBJECT if it has none. */
static uint32_t object_at(const struct heap_graph *graph, uint32_t node)
{
    const struct graph *edges = &graph->edges;

    if (node < graph->objects.count)
        return node;
    return edges->first_edges[node] < edges->first_edges[node + 1] ? edges->targets[edges->first_edges[node]]
                                                                   : NO_OBJECT;
}

static void add_object(struct writer *writer, uint32_t node)
{
    const struct heap_graph *graph = writer->graph;
    const struct graph *edges = &graph->edges;
    struct heap_object object = graph->objects.items[node];
    uint32_t references = 0;

    for_each_edge (edge, graph, node)
        references += object_at(graph, edges->targets[edge]) != NO_OBJECT;
    begin_node(writer, object.type + 1U,
               object.bytes == writer->type_bytes[object.type] ? 0 : (uint32_t)object.bytes, references);
    for_each_edge (edge, graph, node)
        if (object_at(graph, edges->targets[edge]) != NO_OBJECT)
            serialization_put_compressed(&writer->nodes,
                                         (int32_t)(object_at(graph, edges->targets[edge]) - node));
}

static void add_member(struct writer *writer, struct members *members, uint32_t node)
{
    writer->failed |= node != NO_OBJECT && growing_add(members->nodes, node);
}

/* Uses up the members, and returns the node; or NO_OBJECT if there are none, unless it is the top one. */
static uint32_t add_root_node(struct writer *writer, const char *name, struct members *members, bool is_top)
{
    uint32_t node = members->nodes.count || is_top
                        ? begin_node(writer, add_type(writer, name, 0), 0, (uint32_t)members->nodes.count)
                        : NO_OBJECT;

    for (size_t i = 0; i < members->nodes.count; i++)
        serialization_put_compressed(&writer->nodes, (int32_t)(members->nodes.items[i] - node));
    free(members->nodes.items);
    return node;
}

static void add_group(struct writer *writer, const struct root_group *group, struct members *own,
                      struct members *kind)
{
    SCOPED_MEMORY char *name = NULL;
    const char *pinned = group->kind == ROOT_STACK ? "[Pinned local vars]" : "[PinnedHandle]";

    if (group->kind <= ROOT_THREAD_STATIC && asprintf(&name, "[static var %s]", group->name) < 0) {
        name = NULL;
        writer->failed = true;
    }
    if (name || (group->flags & ROOT_PINNING)) {
        add_member(writer, kind, add_root_node(writer, name ?: pinned, own, false));
        return;
    }
    for (size_t i = 0; i < own->nodes.count; i++)
        add_member(writer, kind, own->nodes.items[i]);
    free(own->nodes.items);
}

/* Returns the top node. */
static uint32_t add_roots(struct writer *writer)
{
    const struct heap_graph *graph = writer->graph;
    SCOPED_MEMORY struct members *groups = array_new(map_count(&graph->groups) + 1, sizeof(*groups));
    struct members kinds[ROOT_KIND_COUNT] = {0};
    struct members top = {0};
    const struct root_group *group;

    writer->failed |= !groups;
    if (!groups)
        return 0;
    for (size_t i = 0; i < graph->roots.count; i++)
        add_member(writer, &groups[graph->roots.items[i].group->number],
                   (uint32_t)graph->roots.items[i].node);
    for (uint32_t left = graph->keyless_handles; left; left--)
        add_member(writer, &kinds[ROOT_DEPENDENT], object_at(graph, graph->edges.count - 1 - left));
    map_for_each (&graph->groups, group)
        add_group(writer, group, &groups[group->number], &kinds[group->kind]);
    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT; kind++)
        add_member(writer, &top,
                   add_root_node(writer, kind_names[kind] ?: "[other Handles]", &kinds[kind], false));
    return add_root_node(writer, "[.NET Roots]", &top, true);
}

static void put_segments(struct buffer *out, uint64_t offset, const struct heap_graph *graph)
{
    uint64_t class_offset = 0;
    uint64_t bytes = 0;

    for (size_t i = 0; i < graph->ranges.count; i++)
        bytes += graph->ranges.items[i].end - graph->ranges.items[i].start;
    buffer_u8(out, TAG_OBJECT);
    serialization_put_class(out, "DotNetHeapInfo", 0, 0);
    buffer_u64(out, bytes);
    buffer_u32(out, (uint32_t)graph->ranges.count);
    for (size_t i = 0; i < graph->ranges.count; i++) {
        const struct generation_range *range = &graph->ranges.items[i];

        buffer_u8(out, TAG_OBJECT);
        if (i) {
            buffer_u8(out, TAG_REFERENCE);
            buffer_u32(out, (uint32_t)class_offset);
        } else {
            class_offset = offset + out->size;
            serialization_put_class(out, "GCHeapDumpSegment", 1, 0);
        }
        buffer_u64(out, range->start);
        buffer_u64(out, range->end);
        for (uint32_t generation = 0; generation < GENERATION_COUNT; generation++)
            buffer_u64(out, generation == range->generation ? range->end : range->start);
        buffer_u8(out, TAG_END);
    }
    buffer_u8(out, TAG_END);
}

/* All that follows the objects' addresses, which end at `offset`. */
static void put_tail(struct buffer *out, uint64_t offset, const struct writer *writer,
                     const struct gcdump_origin *origin)
{
    const float multipliers[] = {1, 1};
    uint64_t labels;

    for (size_t node = writer->graph->objects.count; node < writer->offsets.size / sizeof(uint32_t); node++)
        buffer_u64(out, 0);
    /* That pointers have 64 bits is said at the graph's end, and again after it. */
    buffer_add(out, (const uint8_t[]){TAG_BYTE, true, TAG_END, true}, 4);
    buffer_add(out, multipliers, sizeof(multipliers));
    buffer_u8(out, TAG_NULL); /* no JavaScript heap */
    put_segments(out, offset, writer->graph);
    serialization_put_text(out, ""); /* the log */
    buffer_u64(out, TICKS_AT_1970 + origin->time_ns / NS_PER_TICK);
    serialization_put_text(out, ""); /* the machine */
    serialization_put_text(out, origin->name ?: "");
    buffer_u32(out, origin->pid);
    buffer_u64(out, 0); /* the process's committed and resident bytes */
    buffer_u64(out, 0);
    buffer_u32(out, 0); /* no multipliers by type */
    buffer_add(out, (const uint8_t[]){TAG_END, TAG_END}, 2);
    labels = offset + out->size;
    buffer_u32(out, 0);
    buffer_u32(out, (uint32_t)labels);
    buffer_u32(out, (uint32_t)labels + sizeof(uint32_t));
}

static void put_head(struct buffer *out, const struct writer *writer, uint32_t top)
{
    buffer_add(out, SERIALIZATION_MAGIC, sizeof(SERIALIZATION_MAGIC) - 1);
    buffer_u8(out, TAG_OBJECT);
    serialization_put_class(out, "GCHeapDump", 10, 8);
    buffer_u8(out, TAG_OBJECT);
    serialization_put_class(out, "Graphs.MemoryGraph", 1, 0);
    buffer_u64(out, writer->total_bytes);
    buffer_u32(out, top);
    buffer_u32(out, writer->type_count);
    buffer_add(out, writer->types.bytes, writer->types.size);
    buffer_u32(out, top + 1);
}

static void put_file(FILE *out, struct writer *writer, uint32_t top, const struct gcdump_origin *origin)
{
    __attribute__((cleanup(buffer_free))) struct buffer head = {0};
    __attribute__((cleanup(buffer_free))) struct buffer tail = {0};
    size_t address_bytes = writer->graph->objects.count * sizeof(uint64_t);
    uint64_t offset;

    put_head(&head, writer, top);
    offset = head.size + writer->offsets.size + writer->nodes.size + 2 * sizeof(uint32_t) + address_bytes;
    put_tail(&tail, offset, writer, origin);
    buffer_u32(&writer->offsets, (uint32_t)writer->nodes.size);
    buffer_u32(&writer->nodes, top + 1);
    writer->is_too_large |= offset + tail.size > INT32_MAX;
    writer->failed |=
        head.failed || tail.failed || writer->types.failed || writer->offsets.failed || writer->nodes.failed;
    if (writer->failed || writer->is_too_large)
        return;
    fwrite(head.bytes, 1, head.size, out);
    fwrite(writer->offsets.bytes, 1, writer->offsets.size, out);
    fwrite(writer->nodes.bytes, 1, writer->nodes.size, out);
    fwrite(writer->graph->addresses, 1, address_bytes, out);
    fwrite(tail.bytes, 1, tail.size, out);
}

int gcdump_write(FILE *out, const struct heap_graph *graph, const struct gcdump_origin *origin,
                 struct error *error)
{
    SCOPED_MEMORY uint32_t *type_bytes = node_array(graph->types.count);
    struct writer writer = {.graph = graph, .type_bytes = type_bytes, .failed = !type_bytes};

    if (type_bytes) {
        add_types(&writer);
        for (uint32_t node = 0; node < graph->objects.count && writer.nodes.size <= INT32_MAX; node++)
            add_object(&writer, node);
        put_file(out, &writer, add_roots(&writer), origin);
    }
    buffer_free(&writer.types);
    buffer_free(&writer.offsets);
    buffer_free(&writer.nodes);
    if (writer.is_too_large)
        return fail(error, EFBIG,
                    "a .gcdump can have 2 GB, and objects of 2 GB: save this heap as .nettrace");
    return writer.failed ? fail(error, ENOMEM, "out of memory") : 0;
}
