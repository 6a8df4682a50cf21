/* Keeps a series of samples within a fixed number, for however long it runs. The first and the last stay, and
 * the gaps between the others grow with their age. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The index of the sample to drop, of three or more that are `size` bytes long and start with their time. */
static inline size_t least_missed_sample(const void *samples, size_t count, size_t size)
{
    uint64_t times[3] = {0};
    uint64_t last;
    double least = 0;
    size_t chosen = 1;

    memcpy(&last, (const char *)samples + (count - 1) * size, sizeof(last));
    for (size_t i = 0; i < count; i++) {
        double loss;

        times[0] = times[1];
        times[1] = times[2];
        memcpy(&times[2], (const char *)samples + i * size, sizeof(last));
        loss = (double)(times[2] - times[0]) / ((double)(last - times[1]) + 1);
        if (i == 2 || (i > 2 && loss < least)) {
            least = loss;
            chosen = i - 1;
        }
    }
    return chosen;
}
