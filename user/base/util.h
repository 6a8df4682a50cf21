/* Small macros and the clock, for every part including the probe library. */
#pragma once

#include <stdint.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define KIB 1024
#define MIB (1024ULL * KIB)

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t divide_rounding(uint64_t value, uint64_t divisor)
{
    return (value + divisor / 2) / divisor;
}

/* The nearest that the type has: a file can hold any figures. */
static inline uint64_t round_u64(double number)
{
    return number >= 0x1p64 ? UINT64_MAX : number > 0 ? (uint64_t)(number + 0.5) : 0;
}

static inline unsigned decimal_digits(uint64_t value)
{
    unsigned count = 1;

    for (; value >= 10; value /= 10)
        count++;
    return count;
}

static inline uint64_t percent_of(uint64_t part, uint64_t whole)
{
    return round_u64(100.0 * (double)part / (double)max_u64(whole, 1));
}

/* For qsort. */
static inline int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static inline int descending_signed(int64_t a, int64_t b)
{
    return (a < b) - (a > b);
}

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* The timeout for poll() that reaches the deadline. */
static inline int ms_until(uint64_t deadline_ns)
{
    return (int)min_u64((saturating_sub(deadline_ns, monotonic_ns()) + NS_PER_MS - 1) / NS_PER_MS, INT32_MAX);
}

static inline void sleep_ms(unsigned ms)
{
    struct timespec time = {.tv_sec = ms / 1000, .tv_nsec = (long)(ms % 1000 * NS_PER_MS)};

    nanosleep(&time, NULL);
}
