/* Gathers the first walk of the heap in a process's events, as the runtime gives it: by addresses. It does
 * little with each, since the process is paused while they come. */
#pragma once

#include "base/buffer.h"
#include "clr/pairing.h"
#include "symbols/identities.h"

#define MAX_OBJECTS 1000000000U
#define MAX_REFERENCES 3000000000U
#define MAX_ROOTS 50000000U /* with dependent handles and ranges */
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

struct walked_root {
    uint64_t address;
    struct root_group *group;
};

/* Both a dependent handle, from key to value, and a generation's range. */
struct address_pair {
    uint64_t from;
    uint64_t to;
    uint32_t generation;
};

#define TYPE_CACHE 1024

/* A zeroed walk is ready. */
struct heap_walk {
    enum {
        WALK_AWAITED,
        WALK_IN_GC, /* a full one, which may or may not walk */
        WALK_ENDED,
    } stage;
    uint32_t number;        /* of its GC */
    uint32_t wanted_number; /* 0 for the first GC that walks */
    bool has_hole;
    bool too_large;
    uint32_t next_index[4]; /* of each numbered kind of event */

    GROWING(uint64_t, addresses);
    GROWING(struct heap_object, objects);
    GROWING(uint32_t, first_references); /* for each object */
    uint64_t references_announced;
    GROWING(uint64_t, references);
    GROWING(struct walked_root, roots);
    GROWING(struct walked_root, statics);       /* as the runtime names them, by the field alone */
    GROWING(struct walked_root, class_statics); /* as the probe library does */
    GROWING(struct address_pair, dependents);
    GROWING(struct address_pair, ranges);
    struct map groups;

    struct identities identities;
    struct map type_numbers; /* id -> 1 + its number in `objects` */
    struct {
        uint64_t id;
        uint32_t number;
    } type_cache[TYPE_CACHE];
};

/* Returns 0 or -ENOMEM. */
int heap_walk_take(struct heap_walk *walk, const struct event *event);

/* NULL without memory. */
struct root_group *heap_walk_group(struct heap_walk *walk, enum root_kind kind, uint32_t flags,
                                   const char *name);

/* Adds the statics to the roots: with their classes where those are known, or only as the runtime gives them.
 * Returns 0 or -ENOMEM. */
int heap_walk_settle_statics(struct heap_walk *walk, bool with_classes);

bool heap_walk_is_whole(const struct heap_walk *walk);
void heap_walk_free(struct heap_walk *walk);
