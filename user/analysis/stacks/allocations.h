/* Sums a process's allocation samples by type and by stack, and its calls of GC.Collect by stack. Frames are
 * named when their sample comes if they can be, and otherwise at the end, by which time a rundown may have
 * come. */
#pragma once

#include "analysis/stacks/lifetimes.h"
#include "symbols/identities.h"
#include "symbols/universal.h"

/* Past these, further stacks or types are counted together under one name. */
#define MAX_STACKS 2000000
#define MAX_TYPES 1000000

struct allocated_type {
    const char *name;
    uint64_t bytes;
    uint64_t samples;
};

struct named_stack {
    size_t depth;
    const char *const *frames; /* innermost first. Equal names are the same pointer */
};

/* The last two are for `live` only; see struct fates. */
enum site_list {
    LIST_MAIN,
    LIST_DIED,
    LIST_PROMOTED,
    LIST_COUNT,
};

struct allocation_site {
    const struct allocated_type *type; /* NULL for calls of GC.Collect, whose count is `samples` */
    struct named_stack stack;
    enum heap heap;
    enum site_list list;
    uint64_t bytes;
    uint64_t samples;
};

/* A zeroed struct is ready. */
struct allocations {
    /* Set before the first event: count only the samples whose objects are alive, and list apart those that
     * died old or that no full GC has examined. */
    bool live;
    struct lifetimes lifetimes;
    struct identities identities;
    struct universal universal;
    uint32_t sample_key; /* the kind of event that the last sample was */
    uint64_t bytes;
    uint64_t samples;
    uint64_t heap_bytes[HEAP_COUNT];

    /* From allocations_finish on, most bytes first. */
    const struct allocated_type **types;
    size_t type_count;
    const struct allocation_site **sites;
    size_t site_count;
    const struct allocation_site **died;
    size_t died_count;
    uint64_t died_bytes;
    const struct allocation_site **promoted;
    size_t promoted_count;
    uint64_t promoted_bytes;
    const struct allocation_site **collects;
    size_t collect_count;
    uint64_t frames; /* over all samples */
    uint64_t unknown_frames;

    struct map types_by_event_name; /* UTF-16 -> pointer into the next */
    struct map types_by_name;
    struct map stacks_by_address; /* good until an address changes its meaning */
    uint64_t changes_seen;
    struct map stacks;
    struct map raw_sites;
    struct map names;
    struct map named_sites;
    struct arena arena;
};

/* Both return 0 or -ENOMEM. `scale` multiplies the weight of each sample. */
int allocations_take(struct allocations *allocations, const struct event *event);
int allocations_finish(struct allocations *allocations, double scale);

void allocations_free(struct allocations *allocations);

/* The first frame of a stack that is not the runtime's own way into the GC. */
const char *collect_caller(const struct allocation_site *site);
