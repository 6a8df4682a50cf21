#include "heap/gcdump/gcdump_file.h"

#include "base/util.h"
#include "heap/gcdump/serialization.h"

#define DUMP_CLASS "GCHeapDump"
/* From this version on the fields after the graph are as they are read here, and later ones are only added.
 */
#define FIRST_TAGGED_VERSION 9
#define NEWEST_VERSION 10

static bool begin_dump(struct cursor file, struct cursor *at, struct serialized_class *class)
{
    const uint8_t *magic = cursor_take(at, sizeof(SERIALIZATION_MAGIC) - 1);

    return magic && !memcmp(magic, SERIALIZATION_MAGIC, sizeof(SERIALIZATION_MAGIC) - 1) &&
           serialization_begin(file, at, class) && class->name.left >= strlen(DUMP_CLASS) &&
           !memcmp(class->name.at + class->name.left - strlen(DUMP_CLASS), DUMP_CLASS, strlen(DUMP_CLASS));
}

bool gcdump_is(struct cursor head)
{
    struct cursor at = head;

    return begin_dump(head, &at, &(struct serialized_class){0});
}

static int read_graph(struct gcdump_file *dump, struct cursor file, struct cursor *at)
{
    struct serialized_class class;

    if (!serialization_begin(file, at, &class))
        cursor_take(at, SIZE_MAX);
    cursor_u64(at); /* the sum of the sizes */
    dump->root = cursor_u32(at);
    for (uint32_t left = cursor_u32(at); left && !at->failed; left--) {
        struct dumped_type type = {.name = serialization_take_text(at)};

        type.bytes = cursor_u32(at);
        type.module = serialization_take_text(at);
        if (growing_add(dump->types, type))
            return -ENOMEM;
    }
    dump->node_count = cursor_u32(at);
    dump->offsets = cursor_slice(at, dump->node_count * sizeof(uint32_t));
    dump->nodes = cursor_slice(at, cursor_u32(at));
    /* Types whose names are to be looked up in a Windows PDB. */
    if (class.least_reader >= 1)
        serialization_skip_region(file, at);
    dump->addresses = cursor_slice(at, cursor_u32(at) * sizeof(uint64_t));
    serialization_end(file, at);
    return 0;
}

/* A segment has an end for each generation. An object is of the oldest whose end lies after it. */
static int read_segment(struct heap_graph *graph, struct cursor *at, uint32_t version)
{
    uint64_t start = cursor_u64(at);
    uint64_t end = cursor_u64(at);
    uint64_t ends[GENERATION_COUNT] = {0};

    for (uint32_t generation = 0; generation < (version ? GENERATION_COUNT : GEN_PINNED); generation++)
        ends[generation] = min_u64(cursor_u64(at), end);
    for (uint32_t generation = GENERATION_COUNT; generation--; start = max_u64(start, ends[generation]))
        if (ends[generation] > start &&
            growing_add(graph->ranges, (struct generation_range){start, ends[generation], generation}))
            return -ENOMEM;
    return 0;
}

static int read_heap(struct heap_graph *graph, struct cursor file, struct cursor *at)
{
    struct serialized_class class;

    if (!serialization_begin(file, at, &class))
        return 0;
    cursor_u64(at); /* the size of all segments */
    for (uint32_t left = cursor_u32(at); left && serialization_begin(file, at, &class); left--) {
        if (read_segment(graph, at, class.version))
            return -ENOMEM;
        serialization_end(file, at);
    }
    serialization_end(file, at);
    return 0;
}

static int read_rest(struct gcdump_file *dump, struct cursor file, struct cursor *at,
                     struct heap_graph *graph, struct gcdump_process *process)
{
    struct cursor name;

    cursor_u8(at); /* whether pointers have 64 bits */
    dump->multiplier = cursor_f32(at);
    cursor_f32(at);
    if (serialization_begin(file, at, &(struct serialized_class){0})) /* of a JavaScript heap */
        serialization_end(file, at);
    if (read_heap(graph, file, at))
        return -ENOMEM;
    serialization_take_text(at); /* the log, the time and the machine */
    cursor_u64(at);
    serialization_take_text(at);
    name = serialization_take_text(at);
    process->name = name.left ? serialization_decode(name) : NULL;
    process->pid = cursor_u32(at);
    cursor_take(at, 2 * sizeof(uint64_t));
    dump->multipliers = cursor_slice(at, cursor_u32(at) * sizeof(float));
    return 0;
}

int gcdump_file_read(struct gcdump_file *dump, struct cursor file, struct heap_graph *graph,
                     struct gcdump_process *process, struct error *error)
{
    struct serialized_class class;
    struct cursor at = file;
    int result;

    if (!begin_dump(file, &at, &class))
        return fail(error, EINVAL, "it is no .gcdump file");
    if (class.least_reader > NEWEST_VERSION)
        return fail(error, ENOTSUP,
                    "it is a .gcdump of version %u, and gctrace knows up to %d: use a newer gctrace",
                    class.version, NEWEST_VERSION);
    result = read_graph(dump, file, &at);
    if (!result && class.version >= FIRST_TAGGED_VERSION)
        result = read_rest(dump, file, &at, graph, process);
    if (result)
        return fail(error, ENOMEM, "out of memory");
    if (at.failed || dump->root >= dump->node_count)
        return fail(error, EINVAL, "it stops early or is damaged: copy it again as bytes, or take a new one");
    return 0;
}
