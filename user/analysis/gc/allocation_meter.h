/* How much a program has allocated from one GC to the next, by the sizes in the GCs' histories.
 *
 * Between two blocking GCs that is exactly what gen0 and the large and pinned heaps have grown by. A
 * background GC frees space while the program goes on, and gives sizes only for its start and its end, so it
 * hides
 * - what goes into the space that it has freed in gen0, until it ends; and
 * - before .NET 9, all large objects that are allocated while it runs.
 * There the runtime's own count is taken, which the probe library sends. In other tools' files those bytes
 * are taken from the allocation samples if there are any, and else estimated from the rate just before. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LARGE_IN_BACKGROUND_SINCE 9

struct collection;

/* The sum of a process's allocation samples so far. */
struct sample_totals {
    uint64_t small_bytes;
    uint64_t large_bytes;   /* with the pinned heap */
    uint32_t interruptions; /* each time that some may have been missed */
    bool off;
    bool at_random; /* some of them */
};

/* The runtime's own count, from the end of the GC before to the end of the one with this number. */
struct counted {
    uint64_t number;
    uint64_t bytes;
};

struct moment {
    uint64_t time_ns;
    uint64_t ran_ns; /* the time, less all pauses before it */
    struct sample_totals samples;
};

/* What one GC adds. The rest is 0 unless it is known. */
struct allocated {
    bool known;
    uint64_t bytes;
    uint64_t large_bytes;       /* of those, on the large and pinned heaps */
    uint64_t estimated_bytes;   /* of those, the ones that neither sizes nor samples show */
    uint64_t before_net9_bytes; /* an estimate to add if the runtime turns out to be older than .NET 9 */
    uint64_t span_ns;
    uint64_t running_ns; /* of that, outside pauses; 0 if the small and large bytes have different spans */
};

/* Over the stretches whose sizes are exact, and which were sampled too. */
struct sample_check {
    uint64_t size_bytes;
    uint64_t sample_bytes;
    bool at_random;
};

/* A zeroed struct is ready, and knows nothing up to the first GC. */
struct allocation_meter {
    unsigned runtime_major; /* 0 while it is unknown */
    bool known;
    uint32_t number; /* of the last GC to start, of those that were counted */
    uint32_t heaps;  /* of the last GC to end */

    /* gen0 when it was last measured, and the stretch before that. */
    struct moment small_at;
    bool small_after_background;
    uint64_t small_objects_bytes;
    uint64_t small_free_bytes;
    uint64_t recent_small_bytes;
    uint64_t recent_small_ns;

    /* The same for the large and pinned heaps, which the GCs within a background GC do not measure. */
    struct moment large_at;
    uint32_t large_number;
    uint64_t large_objects_bytes[2];
    uint64_t recent_large_bytes;
    uint64_t recent_large_ns;

    struct sample_check check;
};

/* For a trace that has seen the runtime start, with an empty heap. */
void allocation_meter_start(struct allocation_meter *meter, uint64_t time_ns);

/* Takes the GCs in the order of their ends. `around` is the background GC within which this one ran, or NULL.
 */
struct allocated allocation_meter_take(struct allocation_meter *meter, const struct collection *collection,
                                       const struct collection *around);

/* Negative if the samples fall short of the exact sizes, positive if they exceed them, and else 0. */
int sample_check_judge(const struct sample_check *check);
