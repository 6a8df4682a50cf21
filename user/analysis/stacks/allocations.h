/* Makes a profile of a process's allocation samples, managed or native, and of its calls of GC.Collect. */
#pragma once

#include "analysis/stacks/call_stacks.h"
#include "analysis/stacks/lifetimes.h"
#include "analysis/stacks/native_lifetimes.h"
#include "analysis/stacks/profile_filter.h"
#include "clr/samples.h"

/* See struct lifetimes. */
struct survival {
    uint64_t gcs;
    uint64_t full_gcs;
    uint64_t unknown_bytes;
    uint64_t unexamined_bytes;
};

struct profile_options {
    /* Count only the samples that are alive, and list apart the objects that died old or that no full GC has
     * examined. */
    bool live;
    bool follows_objects; /* to weigh the sets of survivors, without `live` */
    bool native;          /* a trace that has only native samples gives those anyway */
    bool raw_frames;
    bool keeps_paths;
    struct profile_filter filter; /* its texts outlive the result */
};

struct allocation_profile {
    struct profile_options options; /* set before the first event */
    uint32_t sample_key;            /* the kind of event that the last managed sample was */
    struct native_totals native;
    /* From allocations_finish on. */
    struct profile stacks;
    struct sampled unfiltered; /* what LIST_MAIN would have */
    struct survival survival;
};

/* A zeroed struct is ready for allocations_begin. */
struct allocations {
    struct allocation_profile *result;
    struct lifetimes lifetimes;
    struct native_lifetimes native;
    struct call_stacks stacks;
    struct map types_by_event_name; /* UTF-16 -> pointer to the profile's type */
    struct map raw_sites;
};

void allocations_begin(struct allocations *allocations, struct allocation_profile *result,
                       const struct profile_options *options);

/* These return 0 or -ENOMEM. The first is for the runtime's samples, and the second for all other events.
 * `scale` multiplies the weight of each managed sample. */
int allocations_take_sample(struct allocations *allocations, const struct event *event,
                            const struct allocation_sample *sample);
int allocations_take(struct allocations *allocations, const struct event *event);
int allocations_finish(struct allocations *allocations, double scale, uint64_t end_ns);

/* Leaves the result. */
void allocations_free(struct allocations *allocations);
