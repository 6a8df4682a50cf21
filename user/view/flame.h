/* The sites that a flame graph shows of a profile. */
#pragma once

#include "analysis/stacks/profile.h"

/* It has what no full GC has examined too, under this root. */
#define PROMOTED_FRAME "[not examined by a full GC]"

static inline size_t flame_site_count(const struct profile *profile)
{
    return profile->lists[LIST_MAIN].count + profile->lists[LIST_PROMOTED].count;
}

static inline const struct site *flame_site(const struct profile *profile, size_t index)
{
    const struct sites *first = &profile->lists[LIST_MAIN];

    return index < first->count ? first->items[index]
                                : profile->lists[LIST_PROMOTED].items[index - first->count];
}
