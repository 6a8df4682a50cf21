/* Percentiles of durations in constant memory, each within 0.4% of the true one. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_STEP_BITS 7 /* buckets to a doubling */
#define HISTOGRAM_MAX_BITS 44 /* nearly five hours; anything longer shares the last bucket */

struct histogram {
    uint64_t count;
    uint64_t min;
    uint64_t max;
    uint32_t buckets[(HISTOGRAM_MAX_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value);

/* The least value that this many hundredths of the values do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
