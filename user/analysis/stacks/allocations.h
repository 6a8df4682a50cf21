/* Makes a profile of a process's allocation samples, and of its calls of GC.Collect. Frames are named when
 * their sample comes if they can be, and otherwise at the end, by which time a rundown may have come. */
#pragma once

#include "analysis/stacks/lifetimes.h"
#include "analysis/stacks/profile.h"
#include "symbols/identities.h"
#include "symbols/universal.h"

/* Past this, further stacks are counted together. */
#define MAX_STACKS 2000000

/* See struct lifetimes. */
struct survival {
    uint64_t gcs;
    uint64_t full_gcs;
    uint64_t unknown_bytes;
    uint64_t unexamined_bytes;
};

struct allocation_profile {
    /* Set before the first event: count only the samples whose objects are alive, and list apart those that
     * died old or that no full GC has examined. */
    bool live;
    uint32_t sample_key; /* the kind of event that the last sample was */
    /* From allocations_finish on. */
    struct profile stacks;
    struct survival survival;
};

/* A zeroed struct with `result` is ready. */
struct allocations {
    struct allocation_profile *result;
    struct lifetimes lifetimes;
    struct identities identities;
    struct universal universal;
    struct map types_by_event_name; /* UTF-16 -> pointer to the profile's type */
    struct map stacks_by_address;   /* good until an address changes its meaning */
    uint64_t changes_seen;
    struct map stacks;
    struct map raw_sites;
};

/* Both return 0 or -ENOMEM. `scale` multiplies the weight of each sample. */
int allocations_take(struct allocations *allocations, const struct event *event);
int allocations_finish(struct allocations *allocations, double scale);

/* Leaves the result. */
void allocations_free(struct allocations *allocations);
