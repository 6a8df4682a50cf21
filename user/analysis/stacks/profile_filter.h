/* Which samples a profile is to have. */
#pragma once

#include "analysis/stacks/profile.h"

/* A zeroed one takes all. */
struct profile_filter {
    const char *type;  /* as heap/type_query.h takes it */
    const char *frame; /* a part of a name, in any letter case, in which a star stands for any text */
    uint32_t heaps;    /* a bit for each, or 0 for all */
};

static inline bool profile_filter_is_on(const struct profile_filter *filter)
{
    return filter->type || filter->frame || filter->heaps;
}

/* Call this once all the types are known, and before the next function. */
void profile_filter_choose_types(const struct profile_filter *filter, struct profile *profile);

bool profile_filter_takes(const struct profile_filter *filter, const struct site *path);
