/* Weighted stacks with names, whoever took the samples and whatever code the frames are in. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "clr/enums.h"
#include "clr/event.h"

/* Past this, further types are counted together under one name. */
#define MAX_TYPES 1000000

/* Whose code a frame is. A sample is charged to the innermost of its frames that come last in this order. */
enum frame_code {
    FRAME_MARK, /* none: it is unknown, or a mark that gctrace has put in */
    FRAME_NATIVE,
    FRAME_LIBRARY,   /* of .NET's base libraries, or generated at run time */
    FRAME_FRAMEWORK, /* of Microsoft's above those, such as ASP.NET Core */
    FRAME_USER,
};

struct sampled {
    uint64_t bytes;
    uint64_t samples;
    /* These are known only of native allocations that are alive. */
    double byte_ns; /* the sum of each one's bytes times its age */
    uint64_t oldest_ns;
};

/* The sets of samples that a finding can be about. */
enum sample_set {
    SET_NONE,
    SET_ALL,
    SET_LARGE,
    SET_PINNED,
    SET_SURVIVORS,
    SET_DIED_OLD,
    SET_NATIVE_ALIVE,
    SET_COLLECTS, /* weighed by their number, and the others by bytes */
    SET_COUNT,
};

/* A method or function. Those of one profile that have the same name are the same pointer. */
struct frame {
    const char *name;
    enum frame_code code;
    uint64_t set_weights[SET_COUNT]; /* what is charged to it of each */
    /* Of LIST_MAIN. */
    struct sampled own; /* what is charged to it */
    uint64_t inclusive_bytes;
    uint64_t last_counted;
    struct place *lines; /* from profile_finish on: those that have own bytes, most first */
};

/* A place within one. Equal ones are the same pointer too. */
struct place {
    struct frame *frame;
    const char *file;     /* of its source, or of its native library; NULL if unknown */
    const char *build_id; /* of that library */
    uint64_t number;      /* of the line, or the offset in the library */
    uint64_t own_bytes;
    struct place *next;
};

/* What the samples are of. The sums are over LIST_MAIN. */
struct profile_type {
    const char *name;
    uint64_t bytes;
    uint64_t samples;
    bool is_left_out; /* by a filter */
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
    /* Innermost first. Sites are told apart by their frames, and paths by their places. */
    union {
        const struct frame *const *frames;
        struct place *const *places;
    };
    struct sampled sum;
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
    const struct frame **methods; /* likewise, by own bytes: those that have any, and all the user's */
    size_t method_count;
    struct place **lines; /* likewise: the lines of source that have any */
    size_t line_count;
    uint64_t heap_bytes[HEAP_COUNT]; /* of LIST_MAIN */
    uint64_t set_weights[SET_COUNT];
    uint64_t frames; /* over all samples */
    uint64_t unknown_frames;

    bool keeps_paths;
    struct map paths; /* of struct site */

    struct map types_by_name;
    struct map frames_by_name[2]; /* the second has the native ones */
    struct map places;
    struct map texts;
    struct map sites;
    uint64_t additions;
    struct arena arena;
};

/* All three find it or add it, and return NULL without memory. A frame whose name is unknown is given NULL.
 * Of a place, only the fields up to `number` are looked at. */
struct profile_type *profile_type_named(struct profile *profile, const char *name);
struct frame *profile_frame(struct profile *profile, const char *name, enum frame_code code);
struct place *profile_place(struct profile *profile, const struct place *like);

/* Adds a path, of MAX_FRAMES places at most, to the site that has the same list, type, heap and frames. Both
 * return 0 or -ENOMEM. */
int profile_add(struct profile *profile, const struct site *path);
int profile_finish(struct profile *profile);

/* Charges a path's weight in each set to its method. */
void profile_weigh(struct profile *profile, const struct site *path, const uint64_t weights[SET_COUNT]);
/* The method that weighs most in the set, of those that come after `previous`, which may be NULL. Returns
 * NULL if there is none. */
const struct frame *profile_next_in_set(const struct profile *profile, enum sample_set set,
                                        const struct frame *previous);

void profile_free(struct profile *profile);

void sampled_add(struct sampled *sum, const struct sampled *more);

static inline uint64_t sampled_mean_age_ns(const struct sampled *sampled)
{
    double age_ns = sampled->bytes ? sampled->byte_ns / (double)sampled->bytes : 0;

    return age_ns < (double)sampled->oldest_ns ? (uint64_t)age_ns : sampled->oldest_ns;
}
