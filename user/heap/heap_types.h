/* The types of a snapshot, by name. Those of the graph that have one name are one. */
#pragma once

#include "heap/graph.h"

struct heap_amount {
    uint64_t count;
    uint64_t bytes;
    /* What would be freed with each of the objects, counting once what lies under another of the same type.
     */
    uint64_t retained_bytes;
};

struct heap_type {
    const char *name;
    uint32_t index; /* below `count`, and unchanged by sorting */
    struct heap_amount all;
    struct heap_amount generations[GEN_UNKNOWN + 1];
    struct heap_amount tracing; /* its objects of ROOT_TRACING, which are in no other amount */
    uint32_t id_count;
    bool is_unknown;
    bool is_array;
    bool is_users; /* a class or struct from outside the framework */
    bool selected; /* by type_query */
};

/* What a number in the graph's objects stands for. */
struct numbered_type {
    struct heap_type *type;
    const char **fields; /* as in the graph, but those of an array as [].field. Equal ones are one pointer. */
    size_t field_count;
};

/* A zeroed struct is empty. */
struct heap_types {
    struct heap_type **items;
    size_t count;
    struct numbered_type *by_number;
    size_t number_count;
    struct map by_name;
    struct map field_names;
    bool has_unknown;
};

extern const char ELEMENT_FIELD[], LOADER_ALLOCATOR_FIELD[];

/* Names them as the graph's `lacks` say. False without memory; after that too, call heap_types_free. */
bool heap_types_name(struct heap_types *types, const struct heap_graph *graph);
void heap_types_free(struct heap_types *types);

/* NULL if there is none. */
struct heap_type *heap_types_find(const struct heap_types *types, const char *name);

/* NULL for a node that is no object. */
static inline const struct numbered_type *heap_types_of(const struct heap_types *types,
                                                        const struct heap_graph *graph, uint64_t node)
{
    return node < graph->objects.count ? &types->by_number[graph->objects.items[node].type] : NULL;
}

/* The name of the field that holds an edge of an object of that type; NULL if it is not known. */
static inline const char *heap_types_field(const struct numbered_type *holder, const struct heap_graph *graph,
                                           uint32_t edge)
{
    uint16_t field = graph->edge_fields ? graph->edge_fields[edge] : NO_FIELD;

    if (field < holder->field_count)
        return holder->fields[field];
    if (field == FIELD_LOADER_ALLOCATOR)
        return LOADER_ALLOCATOR_FIELD;
    return graph->edge_fields && holder->type->is_array ? ELEMENT_FIELD : NULL;
}

/* Of a class or of one of its members, by the namespace. */
bool name_is_of_framework(const char *name);

/* List`1[T] becomes List<T>, in place. */
void name_drop_arity(char *name);
