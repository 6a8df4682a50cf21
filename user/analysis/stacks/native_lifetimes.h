/* Follows samples of native allocations until they are freed or unmapped. */
#pragma once

#include "analysis/stacks/profile.h"

struct native_totals {
    bool was_sampled;
    bool has_mappings; /* mmap was sampled too */
    uint32_t libraries;
    uint32_t unhooked_libraries;
    uint64_t began_ns;
    uint64_t allocated_bytes;
    uint64_t live_bytes;
    struct sampled unfollowed; /* for want of room in a table */
    /* `live_bytes` at the first and the last account of memory. */
    bool has_account;
    uint64_t first_live_bytes;
    uint64_t last_live_bytes;
};

/* A zeroed struct with `totals` is ready. */
struct native_lifetimes {
    struct native_totals *totals;
    struct map blocks; /* id -> struct native_block */
    void *mappings;    /* a tree of them, by address */
    size_t mapping_count;
};

/* `alive` is where the sample is counted at the end, if it has lived so long. Both return 0 or -ENOMEM. */
int native_lifetimes_track(struct native_lifetimes *lifetimes, const struct clr_NativeAllocation *sample,
                           uint64_t time_ns, struct sampled *alive);
int native_lifetimes_take(struct native_lifetimes *lifetimes, const struct event *event);

void native_lifetimes_finish(struct native_lifetimes *lifetimes, uint64_t end_ns);
void native_lifetimes_free(struct native_lifetimes *lifetimes);
