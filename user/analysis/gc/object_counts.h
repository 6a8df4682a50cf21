/* Counts pinned and finalized objects by type, and handles by kind, from the verbose events about them. */
#pragma once

#include "base/map.h"
#include "clr/event.h"

#define HANDLE_KIND_COUNT \
    12 /* the last is for any newer one, and for handles that are older than the trace */

struct type_count {
    const char *name;
    uint64_t count;
    /* Only for pinned objects, each of which counts at each GC that finds it. */
    uint64_t bytes;
    uint64_t most_in_a_gc;
    uint64_t in_this_gc;
    uint64_t gc;
};

struct type_counts {
    struct map by_name;
    const struct type_count **sorted; /* from object_counts_finish on, the most first */
    size_t count;
};

/* A zeroed struct is ready. */
struct object_counts {
    struct type_counts pinned;
    struct type_counts finalized;
    uint64_t handles_created[HANDLE_KIND_COUNT];
    uint64_t handles_destroyed[HANDLE_KIND_COUNT];

    uint64_t gcs;
    struct map finalized_by_id; /* their names can come later */
    struct map type_names;      /* id -> text */
    struct map handles;         /* id -> 1 + kind */
};

/* Both return 0 or -ENOMEM. */
int object_counts_take(struct object_counts *objects, const struct event *event);
int object_counts_finish(struct object_counts *objects);
void object_counts_free(struct object_counts *objects);

/* By how many the handles of a kind have grown. Those that were older than the trace and were destroyed in it
 * may have been of any kind, which makes it a range. */
struct handle_growth {
    int64_t least;
    int64_t most;
};

static inline struct handle_growth object_counts_handle_growth(const struct object_counts *objects,
                                                               uint32_t kind)
{
    uint64_t most = objects->handles_created[kind] - objects->handles_destroyed[kind];

    return (struct handle_growth){(int64_t)(most - objects->handles_destroyed[HANDLE_KIND_COUNT - 1]),
                                  (int64_t)most};
}
