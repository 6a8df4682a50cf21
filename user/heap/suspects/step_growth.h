/* How much has come to the end of each path since an older snapshot. */
#pragma once

#include "heap/snapshot.h"

/* Without an older snapshot, the amounts are the step's own. */
struct step_growth {
    int64_t count;
    int64_t bytes;
    int64_t pinned;
    int64_t gap_bytes;
    int64_t unloaded;
    bool existed;
};

/* By the numbers of the newer one's steps, for the caller to free; or NULL without memory. `older` may be
 * NULL. */
struct step_growth *step_growth_find(const struct snapshot *newer, const struct snapshot *older);
