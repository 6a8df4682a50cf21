/* The tables of an allocation profile. */
#pragma once

#include "analysis/stacks/allocations.h"
#include "view/section_sink.h"

/* Each has `top` rows at most. */
void allocation_sections_write(const struct allocation_profile *allocations, size_t top,
                               const struct section_sink *sink);

static inline bool profile_has_ages(const struct allocation_profile *allocations)
{
    return allocations->options.native && allocations->options.live;
}
