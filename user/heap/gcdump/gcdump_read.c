/* From the nodes of a .gcdump to the objects and roots of a graph. */
#include <ctype.h>

#include "base/scope.h"
#include "base/text.h"
#include "base/util.h"
#include "heap/gcdump/gcdump_file.h"
#include "heap/gcdump/serialization.h"
#include "symbols/identities.h"

/* In `objects`, for the nodes that are none. */
#define NODE_UNDEFINED NO_OBJECT
#define NODE_OF_ROOTS (NO_OBJECT - 1)
#define MAX_MULTIPLIER 1e6F
#define MAX_OBJECT_BYTES ((1ULL << 40) - 1)
#define STATIC_PREFIX "[static var "

struct node {
    uint32_t type;
    uint32_t bytes;
    uint32_t references;
    struct cursor targets;
};

struct root_node {
    uint32_t node;
    uint32_t kind;
    uint32_t flags;
};

struct reader {
    struct gcdump_file dump;
    struct heap_graph *graph;
    uint32_t *objects; /* for each node */
    uint32_t *numbers; /* for each type of the file: 1 + its number in the graph, or 0 */
    GROWING(struct root_node, roots);
    uint64_t references; /* of the nodes that have been read */
    bool is_damaged;
};

static struct node node_at(struct reader *reader, uint32_t index)
{
    struct cursor offset = reader->dump.offsets;
    struct node node = {.targets = reader->dump.nodes};
    uint32_t first;

    cursor_take(&offset, index * sizeof(uint32_t));
    cursor_take(&node.targets, cursor_u32(&offset));
    first = (uint32_t)serialization_take_compressed(&node.targets);
    node.type = first >> 1;
    node.bytes = first & 1 ? (uint32_t)serialization_take_compressed(&node.targets) : 0;
    node.references = (uint32_t)serialization_take_compressed(&node.targets);
    if (node.targets.failed || node.type >= reader->dump.types.count || node.references > node.targets.left) {
        reader->is_damaged = true;
        return (struct node){0};
    }
    node.bytes = first & 1 ? node.bytes : reader->dump.types.items[node.type].bytes;
    return node;
}

static uint32_t next_target(struct reader *reader, struct node *node, uint32_t index)
{
    uint32_t target = index + (uint32_t)serialization_take_compressed(&node->targets);

    reader->is_damaged |= node->targets.failed || target >= reader->dump.node_count;
    return reader->is_damaged ? index : target;
}

/* Each reference takes a byte at least, unless nodes overlap. */
static bool count_references(struct reader *reader, const struct node *node)
{
    reader->references += node->references;
    reader->is_damaged |= reader->references > reader->dump.nodes.left;
    return !reader->is_damaged;
}

static bool is_of_roots(const struct reader *reader, const struct node *node)
{
    struct cursor name = reader->dump.types.items[node->type].name;

    return !node->bytes && cursor_u8(&name) == '[';
}

/* The tools that write these do not agree on the words. */
static void classify(struct root_node *root, const char *name)
{
    static const struct {
        const char *word;
        enum root_kind kind;
        uint32_t flags;
    } words[] = {
        {"thread static", ROOT_THREAD_STATIC, 0},
        {"static vars", ROOT_STATIC, 0},
        {"pinned local", ROOT_STACK, ROOT_PINNING},
        {"local var", ROOT_STACK, 0},
        {"stack", ROOT_STACK, 0},
        {"finaliz", ROOT_FINALIZER, 0},
        {"dependent", ROOT_DEPENDENT, 0},
        {"pinned", ROOT_HANDLE, ROOT_PINNING},
        {"COM/", ROOT_HANDLE, ROOT_REF_COUNTED},
        {"refcount", ROOT_HANDLE, ROOT_REF_COUNTED},
        {"other handles", ROOT_OTHER, 0},
        {"handle", ROOT_HANDLE, 0},
    };

    if (text_after(name, STATIC_PREFIX)) {
        root->kind = root->kind == ROOT_THREAD_STATIC ? ROOT_THREAD_STATIC : ROOT_STATIC;
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasestr(name, words[i].word)) {
            *root = (struct root_node){root->node, words[i].kind, words[i].flags};
            return;
        }
    }
}

static int find_root_nodes(struct reader *reader)
{
    reader->objects[reader->dump.root] = NODE_OF_ROOTS;
    if (growing_add(reader->roots, (struct root_node){reader->dump.root, ROOT_OTHER, 0}))
        return -ENOMEM;
    for (size_t i = 0; i < reader->roots.count && !reader->is_damaged; i++) {
        struct node node = node_at(reader, reader->roots.items[i].node);
        SCOPED_MEMORY char *name = NULL;

        if (!count_references(reader, &node))
            break;
        name = serialization_decode(reader->dump.types.items[node.type].name);
        if (!name)
            return -ENOMEM;
        classify(&reader->roots.items[i], name);
        for (; node.references && !reader->is_damaged; node.references--) {
            struct root_node below = reader->roots.items[i];
            struct node target = node_at(reader, below.node = next_target(reader, &node, below.node));

            if (reader->is_damaged || reader->objects[below.node] || !is_of_roots(reader, &target))
                continue;
            reader->objects[below.node] = NODE_OF_ROOTS;
            if (growing_add(reader->roots, below))
                return -ENOMEM;
        }
    }
    return 0;
}

/* The tools split a type by its objects' sizes. dotnet-gcdump also swaps every pair of brackets but that of a
 * plain array, and so has <,> for a matrix and []c for the compiler's <>c. */
static void restore_name(char *name)
{
    char *note = strrchr(name, '(');

    if (note && note > name && note[-1] == ' ' &&
        (text_after(note, "(Bytes > ") || text_after(note, "(Ptrs,") || text_after(note, "(NoPtrs,")))
        note[-1] = '\0';
    for (char *at = name; *at; at++) {
        size_t commas = strspn(at + 1, ",");

        if (text_after(at, "[]") && isalnum((unsigned char)at[2])) {
            at[0] = '<';
            at[1] = '>';
        } else if (*at == '<' && commas && at[commas + 1] == '>') {
            at[0] = '[';
            at[commas + 1] = ']';
        }
    }
}

/* Returns 1 + the type's number, or 0 without memory. */
static uint32_t number_type(struct reader *reader, uint32_t index)
{
    const struct dumped_type *dumped = &reader->dump.types.items[index];
    struct graph_type type = {.is_unknown = !dumped->name.left, .has_module = dumped->module.left != 0};
    SCOPED_MEMORY char *module = NULL;
    const char *file;

    if (reader->numbers[index])
        return reader->numbers[index];
    module = growing_reserve(reader->graph->types, 1) ? serialization_decode(dumped->module) : NULL;
    if (!module || (type.is_unknown ? asprintf(&type.name, "[unknown type %x]", index) < 0
                                    : !(type.name = serialization_decode(dumped->name))))
        return 0;
    restore_name(type.name);
    file = text_file_name(module);
    type.is_of_framework = assembly_is_of_framework(file) || text_after(file, "mscorlib") ||
                           text_after(type.name, "System.") || text_after(type.name, "MS.");
    reader->graph->types.items[reader->graph->types.count++] = type;
    return reader->numbers[index] = (uint32_t)reader->graph->types.count;
}

static float multiplier_of(const struct gcdump_file *dump, uint32_t type)
{
    struct cursor own = dump->multipliers;
    float multiplier;

    cursor_take(&own, type * sizeof(float));
    multiplier = own.left ? cursor_f32(&own) : dump->multiplier;
    return multiplier > 1 && multiplier <= MAX_MULTIPLIER ? multiplier : 1;
}

/* Whole numbers for each object, which for each type add up to its count times its multiplier. */
static int weigh(struct reader *reader, uint32_t type, double *owed)
{
    struct heap_graph *graph = reader->graph;
    size_t object = graph->objects.count - 1;
    float multiplier = multiplier_of(&reader->dump, type);

    if (multiplier > 1 && !graph->weights) {
        graph->weights = node_array(reader->dump.node_count);
        if (!graph->weights)
            return -ENOMEM;
        for (size_t i = 0; i < object; i++)
            graph->weights[i] = 1;
    }
    if (!graph->weights)
        return 0;
    owed[type] += multiplier;
    graph->weights[object] = (uint32_t)(owed[type] + 0.5);
    owed[type] -= graph->weights[object];
    graph->objects.items[object].bytes =
        min_u64((uint64_t)graph->objects.items[object].bytes * graph->weights[object], MAX_OBJECT_BYTES);
    return 0;
}

/* A node that is referred to and never defined, such as a frozen string, has the first type and no size. */
static int add_objects(struct reader *reader)
{
    struct heap_graph *graph = reader->graph;
    SCOPED_MEMORY double *owed = array_new(reader->dump.types.count + 1, sizeof(*owed));
    struct cursor addresses = reader->dump.addresses;

    graph->addresses = array_new(reader->dump.node_count, sizeof(*graph->addresses));
    if (!owed || !graph->addresses || !growing_reserve(graph->objects, reader->dump.node_count))
        return -ENOMEM;
    for (uint32_t index = 0; index < reader->dump.node_count && !reader->is_damaged; index++) {
        struct node node = node_at(reader, index);
        uint64_t address = cursor_u64(&addresses);
        uint32_t number;

        if (!reader->objects[index] && !node.type && !node.bytes)
            reader->objects[index] = NODE_UNDEFINED;
        if (reader->objects[index] || !count_references(reader, &node))
            continue;
        number = number_type(reader, node.type);
        if (!number)
            return -ENOMEM;
        graph->references += node.references;
        graph->addresses[reader->objects[index] = (uint32_t)graph->objects.count] = address;
        graph->objects.items[graph->objects.count++] =
            (struct heap_object){node.bytes, number - 1, GEN_UNKNOWN};
        if (weigh(reader, node.type, owed))
            return -ENOMEM;
    }
    return 0;
}

/* The name of a static, in place; otherwise empty. */
static char *static_name(char *name)
{
    char *rest = name + (text_after(name, STATIC_PREFIX) ? strlen(STATIC_PREFIX) : strlen(name));

    if (*rest)
        rest[strlen(rest) - 1] = '\0';
    restore_name(rest);
    return rest;
}

/* dotnet-gcdump knows no class for a static, and puts the type of its value in that place. Returns how many
 * statics are so, less how many are not. With `adds`, it also adds the roots. */
static int64_t visit_roots(struct reader *reader, bool adds, int *result)
{
    struct heap_graph *graph = reader->graph;
    int64_t balance = 0;

    for (const struct root_node *root = reader->roots.items; root < reader->roots.items + reader->roots.count;
         root++) {
        struct node node = node_at(reader, root->node);
        SCOPED_MEMORY char *whole = serialization_decode(reader->dump.types.items[node.type].name);
        const char *name = whole ? static_name(whole) : "";
        const char *dot = strrchr(name, '.');
        struct root_group *group =
            adds ? heap_graph_group(graph, root->kind, root->flags,
                                    dot && (graph->lacks & LACKS_FULL_NAMES) ? dot + 1 : name)
                 : NULL;

        *result = !whole || (adds && !group) ? -ENOMEM : *result;
        for (; node.references && !*result; node.references--) {
            uint32_t object = reader->objects[next_target(reader, &node, root->node)];

            if (object >= graph->objects.count)
                continue;
            if (dot)
                balance += text_after(name, graph->types.items[graph->objects.items[object].type].name) == dot
                               ? 1
                               : -1;
            if (group) {
                group->roots++;
                *result = growing_add(graph->roots, (struct heap_root){.node = object, .group = group});
            }
        }
    }
    return balance;
}

static void add_references(struct reader *reader)
{
    struct graph *edges = &reader->graph->edges;
    uint32_t count = 0;

    for (uint32_t index = 0; index < reader->dump.node_count; index++) {
        struct node node = node_at(reader, index);

        if (reader->objects[index] >= NODE_OF_ROOTS)
            continue;
        edges->first_edges[reader->objects[index]] = count;
        for (; node.references; node.references--)
            count +=
                (edges->targets[count] = reader->objects[next_target(reader, &node, index)]) < NODE_OF_ROOTS;
    }
    edges->first_edges[edges->count - 1] = edges->first_edges[edges->count] = count;
}

static int read_nodes(struct reader *reader)
{
    struct heap_graph *graph = reader->graph;
    int result;

    reader->objects = node_array(reader->dump.node_count);
    reader->numbers = node_array(reader->dump.types.count);
    if (!reader->objects || !reader->numbers)
        return -ENOMEM;
    result = find_root_nodes(reader) ?: add_objects(reader);
    if (result || reader->is_damaged)
        return result;
    graph->lacks |= visit_roots(reader, false, &result) > 0 ? LACKS_FULL_NAMES : 0;
    visit_roots(reader, true, &result);
    if (result || !heap_graph_reserve_edges(graph, 0))
        return -ENOMEM;
    add_references(reader);
    heap_graph_find_generations(graph);
    return 0;
}

int gcdump_read(struct cursor file, uint32_t lacks, struct heap_graph *graph, struct gcdump_process *process,
                struct error *error)
{
    struct reader reader = {.graph = graph};
    int result = gcdump_file_read(&reader.dump, file, graph, process, error);

    graph->lacks = lacks | LACKS_FIELDS | LACKS_ARITY;
    if (!result && (reader.dump.types.count >= MAX_HEAP_TYPES || reader.dump.node_count > MAX_OBJECTS))
        result = fail(error, E2BIG, "it is past the limit of 1,000 million objects or 2 million types");
    if (!result && read_nodes(&reader))
        result = fail(error, ENOMEM, "out of memory");
    if (!result && reader.is_damaged)
        result = fail(error, EINVAL, "its objects are damaged: copy it again as bytes, or take a new one");
    free(reader.dump.types.items);
    free(reader.objects);
    free(reader.numbers);
    free(reader.roots.items);
    return result;
}
