/* Weighted stacks with names, whoever took the samples and whatever code the frames are in. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "clr/enums.h"
#include "clr/event.h"

/* Past this, further types are counted together under one name. */
#define MAX_TYPES 1000000

/* Equal frames of one profile are the same pointer. */
struct frame {
    const char *name;
    enum frame_code {
        FRAME_MANAGED,
        FRAME_NATIVE,
    } code;
};

/* What the samples are of. The sums are over LIST_MAIN. */
struct profile_type {
    const char *name;
    uint64_t bytes;
    uint64_t samples;
};

enum site_list {
    LIST_MAIN, /* what was allocated; or in a profile of survivors, what is alive */
    LIST_DIED, /* these two are only in a profile of survivors; see struct fates */
    LIST_PROMOTED,
    LIST_COLLECTS, /* calls of GC.Collect, which have no type and no bytes */
    LIST_COUNT,
};

struct site {
    enum site_list list;
    struct profile_type *type;
    enum heap heap;
    size_t depth;
    const struct frame *const *frames; /* innermost first */
    uint64_t bytes;
    uint64_t samples;
};

struct sites {
    const struct site **items; /* from profile_finish on, most bytes first */
    size_t count;
    uint64_t bytes;
    uint64_t samples;
};

/* A zeroed struct is empty. */
struct profile {
    struct sites lists[LIST_COUNT];
    const struct profile_type **types; /* likewise */
    size_t type_count;
    uint64_t heap_bytes[HEAP_COUNT]; /* of LIST_MAIN */
    uint64_t frames;                 /* over all samples */
    uint64_t unknown_frames;

    struct map types_by_name;
    struct map frames_by_name[FRAME_NATIVE + 1];
    struct map sites;
    struct arena arena;
};

/* Both find it or add it, and return NULL without memory. A frame whose name is unknown is given NULL. */
struct profile_type *profile_type_named(struct profile *profile, const char *name);
const struct frame *profile_frame(struct profile *profile, const char *name, enum frame_code code);

/* Adds the weight to the site that has the same list, type, heap and frames, of which there are MAX_FRAMES at
 * most. Both return 0 or -ENOMEM. */
int profile_add(struct profile *profile, const struct site *site);
int profile_finish(struct profile *profile);

void profile_free(struct profile *profile);
