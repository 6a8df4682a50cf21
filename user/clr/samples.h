/* What an allocation sample stands for, whichever of the runtime's ways of sampling made it. The probe
 * library uses this too, so it needs no maths library. */
#pragma once

#include "clr/enums.h"
#include "clr/payloads.h"

#define RANDOM_SAMPLING_SINCE 10
#define RANDOM_SAMPLING_MEAN_BYTES 102400
#define LARGE_OBJECT_BYTES 85000

struct allocation_sample {
    struct utf16 type_name; /* empty for sampling by type, whose events give only the id */
    uint64_t type_id;
    uint64_t bytes;
    uint64_t object_size;
    uint32_t heap;
    uint64_t address;
};

static inline bool sample_is_by_type(uint32_t key)
{
    return key == EVENT_GCSampledObjectAllocationHigh || key == EVENT_GCSampledObjectAllocationLow;
}

static inline bool is_allocation_sample(uint32_t key)
{
    return key == EVENT_GCAllocationTick || key == EVENT_AllocationSampled || sample_is_by_type(key);
}

static inline uint64_t scale_bytes(uint64_t bytes, double factor)
{
    double scaled = (double)bytes * factor + 0.5;

    return factor != 1 && scaled < 0x1p64 ? (uint64_t)scaled : bytes;
}

/* Each byte is picked with equal chance, so an object stands for its size over the chance that it has one
 * picked. */
static inline uint64_t random_sample_weight(uint64_t size)
{
    double power = 1 - 1.0 / RANDOM_SAMPLING_MEAN_BYTES;
    double missed = 1;

    if (!size || size > 64 * RANDOM_SAMPLING_MEAN_BYTES)
        return size;
    for (uint64_t bits = size; bits; bits >>= 1) {
        missed *= bits & 1 ? power : 1;
        power *= power;
    }
    return (uint64_t)((double)size / (1 - missed));
}

static inline struct allocation_sample allocation_sample_read(uint32_t key, const struct payload *given)
{
    struct payload payload = payload_copy(given);

    if (key == EVENT_GCAllocationTick) {
        struct clr_GCAllocationTick tick = clr_read_GCAllocationTick(&payload);
        uint64_t bytes = tick.AllocationAmount64 ? tick.AllocationAmount64 : tick.AllocationAmount;

        return (struct allocation_sample){tick.TypeName,   tick.TypeID,         bytes,
                                          tick.ObjectSize, tick.AllocationKind, tick.Address};
    }
    if (key == EVENT_AllocationSampled) {
        struct clr_AllocationSampled one = clr_read_AllocationSampled(&payload);

        return (struct allocation_sample){
            one.TypeName,   one.TypeID,         random_sample_weight(one.ObjectSize),
            one.ObjectSize, one.AllocationKind, one.Address};
    }
    struct clr_GCSampledObjectAllocation some = clr_read_GCSampledObjectAllocation(&payload);
    uint64_t size =
        some.TotalSizeForTypeSample / (some.ObjectCountForTypeSample ? some.ObjectCountForTypeSample : 1);

    return (struct allocation_sample){{0},
                                      some.TypeID,
                                      some.TotalSizeForTypeSample,
                                      size,
                                      size >= LARGE_OBJECT_BYTES ? HEAP_LARGE : HEAP_SMALL,
                                      some.Address};
}
