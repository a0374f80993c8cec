/* The two clocks, in microseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define US_PER_MS INT64_C(1000)
#define US_PER_S INT64_C(1000000)

static inline int64_t clock_read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * US_PER_S + now.tv_nsec / 1000;
}

/* Since the UTC epoch. It can step either way. */
static inline int64_t clock_wall_us(void)
{
    return clock_read_us(CLOCK_REALTIME);
}

static inline int64_t clock_monotonic_us(void)
{
    return clock_read_us(CLOCK_MONOTONIC);
}

/* Whole seconds, rounded up. */
static inline int64_t clock_ceil_s(int64_t span_us)
{
    return (span_us + US_PER_S - 1) / US_PER_S;
}
