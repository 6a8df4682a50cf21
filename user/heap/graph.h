/* A heap as objects, references and roots, whatever it was read from. A loader fills it in, and a snapshot
 * works out the rest. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "clr/heap_walk.h"
#include "clr/pairing.h"
#include "heap/dominators.h"

#define MAX_OBJECTS 1000000000U
#define MAX_REFERENCES 3000000000U
#define MAX_ROOTS 50000000U
#define NO_OBJECT UINT32_MAX
#define TYPE_BITS 21
#define MAX_HEAP_TYPES ((1U << TYPE_BITS) - 1)
/* Of a frozen object, or in a file that has no ranges. */
#define GEN_UNKNOWN GENERATION_COUNT
/* Takes the generation's place in an object that turns out to be of ROOT_TRACING. */
#define GEN_TRACING (GEN_UNKNOWN + 1)
#define NO_FIELD UINT16_MAX

struct heap_object {
    uint64_t bytes : 40;
    uint64_t type : TYPE_BITS;
    uint64_t generation : 3;
};

/* An object that several roots reach is put down to the one of the first kind here, as the most lasting. */
enum root_kind {
    ROOT_STATIC,
    ROOT_THREAD_STATIC,
    ROOT_HANDLE,
    ROOT_STACK,
    ROOT_TRACING, /* what the runtime made when its events were turned on */
    ROOT_FINALIZER,
    ROOT_DEPENDENT, /* whose key is not on the heap; the others are references from the key */
    ROOT_OTHER,
    ROOT_SHARED, /* stands for several roots, none of which retains an object alone */
    ROOT_KIND_COUNT,
};

#define ROOT_PINNING 0x1U
#define ROOT_WEAK 0x2U
#define ROOT_REF_COUNTED 0x8U
#define ROOT_FLAG_COUNT 4

extern const struct enum_names root_kind_names, root_flag_names, heap_generation_names;

/* Roots that are alike. */
struct root_group {
    uint32_t number;
    uint32_t kind;
    uint32_t flags;
    const char *name;   /* a static's Class.field, or only the field; a stack's method; otherwise empty */
    const char *thread; /* a stack's, as its id and name; otherwise empty */
    bool is_unloadable; /* a static of an assembly that can be unloaded */
    uint64_t roots;
    uint64_t objects; /* that are put down to it */
    uint64_t bytes;
};

struct heap_root {
    uint64_t node; /* NO_OBJECT if it leads to none */
    struct root_group *group;
    /* Only of one that pins. */
    uint64_t handle;
    uint64_t gap_bytes; /* free just before its object, in a generation that the GC compacts */
    const char *stack;  /* that made the handle, with a line feed after each frame; or NULL */
};

struct graph_type {
    char *name;
    bool is_unknown; /* the name is made up */
    bool has_module; /* and so the next is known */
    bool is_of_framework;
    GROWING(char *, fields); /* by the numbers in `edge_fields`, as their author wrote them */
};

struct generation_range {
    uint64_t start;
    uint64_t end;
    uint32_t generation;
};

/* What a graph has not, or does without so as to be compared with one that has not. */
enum {
    LACKS_FULL_NAMES = 0x1,   /* statics' classes, and what types are nested in */
    LACKS_EVENT_SOURCE = 0x2, /* that type's name, by which ROOT_TRACING is found */
    LACKS_FIELDS = 0x4,       /* their names, and those of the methods and threads of stacks */
    LACKS_ARITY = 0x8,        /* generic types are written List<T>, as in a .gcdump, and not List`1[T] */
};

enum heap_flaw {
    FLAW_NONE,
    FLAW_TOO_LARGE,
    FLAW_HOLE,       /* a part of it was lost */
    FLAW_GIVEN_UP,   /* its GC ended, but the process had stopped sending */
    FLAW_UNFINISHED, /* the source ended first */
};

/* A zeroed graph is empty. */
struct heap_graph {
    GROWING(struct heap_object, objects);
    GROWING(struct graph_type, types); /* by the numbers in the objects */
    GROWING(struct heap_root, roots);
    struct map groups;
    /* Only without a flaw. The nodes are the objects; then one for each dependent handle, between its key and
     * its value, with those last that have no key; and then one for the roots, which the loader leaves
     * without edges, so that the last two of `first_edges` are both the number of edges. */
    struct graph edges;
    uint16_t *edge_fields; /* NULL, or for each edge a field's number, FIELD_LOADER_ALLOCATOR or NO_FIELD */
    uint32_t keyless_handles;
    /* NULL, or in a sample of a heap how many objects each stands for. Its bytes are those of them all. */
    uint32_t *weights;
    uint64_t *addresses;                      /* of the objects, until snapshot_finish */
    GROWING(struct generation_range, ranges); /* in order of address */
    GROWING(char *, finalizer_frames);        /* what the finalizer thread was in, innermost first */

    enum heap_flaw flaw;
    uint32_t lacks;
    uint32_t gc_number; /* this and the next two are 0 if unknown */
    uint64_t unix_ns;
    uint64_t pause_ns;
    uint64_t references; /* as the source counts them, also those that lead to no object */
    bool has_generations;
};

/* Finds it or adds it. NULL without memory. */
struct root_group *heap_graph_group(struct heap_graph *graph, enum root_kind kind, uint32_t flags,
                                    const char *name);
struct root_group *heap_graph_stack_group(struct heap_graph *graph, uint32_t flags, const char *method,
                                          const char *thread);

/* Sorts the ranges, and gives each object the generation of its address. */
void heap_graph_find_generations(struct heap_graph *graph);
/* NULL if the address is in none. */
const struct generation_range *heap_graph_range_at(const struct heap_graph *graph, uint64_t address);

/* Makes room for the edges, once the objects, the roots and `references` are there. False without memory. */
bool heap_graph_reserve_edges(struct heap_graph *graph, uint64_t dependent_handles);

/* Frees what grows with the number of objects, and leaves the names. */
void heap_graph_drop_objects(struct heap_graph *graph);
void heap_graph_free(struct heap_graph *graph);

#define for_each_edge(edge, heap, node)                                                                 \
    for (uint32_t edge = (heap)->edges.first_edges[node]; edge < (heap)->edges.first_edges[(node) + 1]; \
         edge++)

static inline uint32_t heap_graph_weight(const struct heap_graph *graph, uint32_t object)
{
    return graph->weights ? graph->weights[object] : 1;
}
