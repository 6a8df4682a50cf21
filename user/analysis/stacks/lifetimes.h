/* Follows sampled objects from GC to GC, by the ranges that each says have survived or moved. */
#pragma once

#include "base/buffer.h"
#include "clr/event.h"
#include "clr/pairing.h"

struct tally {
    uint64_t bytes;
    uint64_t samples;
};

/* What became of a set of samples. */
struct fates {
    /* These two are known from lifetimes_finish on. */
    struct tally alive;    /* at the last full GC */
    struct tally promoted; /* by a young GC since then: no GC can have found them dead where they now are */
    struct tally died_old; /* in gen2 or the large or pinned heap, having survived a GC */
};

struct tracked_object {
    uint64_t address;
    uint64_t next_address; /* after the GC that is running; 0 while that has not said */
    uint64_t bytes;        /* that its sample stands for */
    struct fates *fates;
    bool has_survived;
    bool has_survived_full_gc;
    bool is_old;
    /* A background GC frees space before it says what survived, so another object can take a dead one's
     * address. */
    bool was_in_swept_gen0;
    bool may_be_replaced; /* by an allocation, which only a sample nearby shows */
    bool is_replaced;     /* by a survivor of a younger generation */
};

/* A zeroed struct is ready. */
struct lifetimes {
    GROWING(struct tracked_object, generations)[GEN2 + 1];
    GROWING(struct tracked_object, condemned);
    GROWING(struct clr_GCGenerationRange, ranges);
    uint32_t number;            /* of the last GC to start */
    uint32_t background_number; /* of a background GC that has yet to tell of its survivors, or 0 */
    uint64_t last_gc_ns;        /* when a GC last started or ended */
    enum generation filled;     /* the one that may have such space for this GC's survivors, or GEN0 */
    bool in_its_first_pause;
    bool in_background_pause;
    bool lost_track; /* since the last GC started */
    bool in_gc;
    bool is_sorted; /* the condemned and the filled generation are in order of address */
    bool gc_is_full;
    bool gc_is_background;
    bool gc_has_ranges;
    uint64_t gcs;              /* that said what survived */
    uint64_t full_gcs;         /* of those */
    uint64_t unknown_bytes;    /* met a GC that did not or that lost events, or may be replaced */
    uint64_t unexamined_bytes; /* from lifetimes_finish on: met no GC */
};

/* Both return 0 or -ENOMEM. */
int lifetimes_track(struct lifetimes *lifetimes, uint64_t address, bool is_old, uint64_t bytes,
                    struct fates *fates);
int lifetimes_take(struct lifetimes *lifetimes, const struct event *event);

void lifetimes_finish(struct lifetimes *lifetimes);
void lifetimes_free(struct lifetimes *lifetimes);
