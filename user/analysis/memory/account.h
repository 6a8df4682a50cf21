/* Shares a sample's pages out among the parts that users are shown. */
#pragma once

#include "clr/memory_sample.h"

enum part {
    PART_GC_OBJECTS,
    PART_GC_FREE,
    PART_GC_HEAP, /* stands for those two where the GC cannot be asked */
    PART_GC_BOOKKEEPING,
    PART_MALLOC_USED,
    PART_MALLOC_FREE,
    PART_CODE,
    PART_STACKS,
    PART_IMAGES,
    PART_FILES,
    PART_ANONYMOUS,
    PART_COUNT,
};

extern const struct enum_names part_names, charge_names;

struct account {
    uint32_t known; /* a bit for each part. The memory of one that is not known is in another. */
    struct pages parts[PART_COUNT];
    struct pages total;
    /* The resident bytes of PART_GC_FREE. */
    uint64_t fragmentation_bytes;
    uint64_t spare_bytes;
    uint64_t fresh_bytes; /* allocated since the last GC, or ready for that */
};

struct account account_of(const struct memory_sample *sample);

static inline bool account_knows(const struct account *account, enum part part)
{
    return account->known >> part & 1;
}

enum part part_of_area(enum area area);

/* What the last GC left in the generations from `first` to `last`, without the free space among it. */
uint64_t gc_objects_bytes(const struct gc_figures *gc, unsigned first, unsigned last);
