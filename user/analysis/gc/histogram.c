#include "analysis/gc/histogram.h"

#include "base/util.h"

#define STEPS (1U << HISTOGRAM_STEP_BITS)

void histogram_add(struct histogram *histogram, uint64_t value)
{
    uint64_t capped = min_u64(value, (1ULL << HISTOGRAM_MAX_BITS) - 1);
    unsigned shift = capped < STEPS ? 0 : 63U - (unsigned)__builtin_clzll(capped) - HISTOGRAM_STEP_BITS;

    histogram->buckets[(uint64_t)shift * STEPS + (capped >> shift)]++;
    histogram->min = histogram->count++ ? min_u64(histogram->min, value) : value;
    histogram->max = max_u64(histogram->max, value);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->count * percent + 99) / 100;
    uint64_t seen = 0;

    for (unsigned index = 0; index < ARRAY_SIZE(histogram->buckets) && rank < histogram->count; index++) {
        seen += histogram->buckets[index];
        if (seen >= rank) {
            unsigned shift = index < STEPS ? 0 : index / STEPS - 1;
            uint64_t middle = ((uint64_t)(index - shift * STEPS) << shift) + (1ULL << shift) / 2;

            return min_u64(max_u64(middle, histogram->min), histogram->max);
        }
    }
    return histogram->max;
}
