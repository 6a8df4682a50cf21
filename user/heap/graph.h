/* A heap as objects, references and roots, whatever it was read from. A loader fills it in, and a snapshot
 * works out the rest. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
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
    ROOT_KIND_COUNT,
};

#define ROOT_WEAK 0x2U
#define ROOT_FLAG_COUNT 4

extern const struct enum_names root_kind_names, root_flag_names, heap_generation_names;

/* Roots that are alike. */
struct root_group {
    uint32_t number;
    uint32_t kind;
    uint32_t flags;
    const char *name; /* a static's Class.field, or only the field; otherwise empty */
    uint64_t roots;
    uint64_t objects; /* that are put down to it */
    uint64_t bytes;
};

struct heap_root {
    uint64_t node; /* NO_OBJECT if it leads to none */
    struct root_group *group;
};

struct graph_type {
    char *name;
    bool is_unknown; /* the name is made up */
};

/* What a graph has not, or does without so as to be compared with one that has not. */
enum {
    LACKS_FULL_NAMES = 0x1,   /* statics' classes, and what types are nested in */
    LACKS_EVENT_SOURCE = 0x2, /* that type's name, by which ROOT_TRACING is found */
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
    uint32_t keyless_handles;

    enum heap_flaw flaw;
    uint32_t lacks;
    uint32_t gc_number;
    uint64_t references; /* as the source counts them, also those that lead to no object */
    bool has_generations;
};

/* Finds it or adds it. NULL without memory. */
struct root_group *heap_graph_group(struct heap_graph *graph, enum root_kind kind, uint32_t flags,
                                    const char *name);

/* Makes room for the edges, once the objects, the roots and `references` are there. False without memory. */
bool heap_graph_reserve_edges(struct heap_graph *graph, uint64_t dependent_handles);

void heap_graph_free(struct heap_graph *graph);
