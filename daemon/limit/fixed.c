/* Fixed windows, aligned to the UTC epoch or to calendar months. */
#include <time.h>

#include "limit/algorithm.h"

static int64_t window_end_us(int64_t now_us, uint32_t period_s)
{
    time_t now_s = now_us / US_PER_S;
    struct tm today;

    if (period_s != RATE_MONTH)
        return (now_s / period_s + 1) * period_s * US_PER_S;
    gmtime_r(&now_s, &today);

    struct tm first = {.tm_year = today.tm_year, .tm_mon = today.tm_mon + 1, .tm_mday = 1};
    return timegm(&first) * US_PER_S;
}

static void align(struct counter *counter, uint32_t period_s)
{
    counter->fixed.period_s = period_s;
    counter->fixed.end_us = window_end_us(counter->stamp_us, period_s);
}

static void start(struct counter *counter, const struct limit_rule *rule)
{
    counter->fixed.used = 0;
    align(counter, rule->rate.period_s);
}

static void pass_time(struct counter *counter, int64_t span_us)
{
    bool ended = counter->stamp_us >= counter->fixed.end_us;

    if (ended)
        counter->fixed.used = 0;
    if (ended || span_us < 0)
        align(counter, counter->fixed.period_s);
}

static bool apply(struct counter *counter, const struct limit_rule *rule)
{
    if (counter->fixed.period_s == rule->rate.period_s)
        return false;
    align(counter, rule->rate.period_s);
    return true;
}

static uint32_t remaining(const struct counter *counter, const struct limit_rule *rule)
{
    return rule->size - MIN(counter->fixed.used, rule->size);
}

static int64_t wait_us(const struct counter *counter, const struct limit_rule *rule UNUSED,
                       uint32_t wanted UNUSED)
{
    return counter->fixed.end_us - counter->stamp_us;
}

static void charge(struct counter *counter, uint32_t cost)
{
    counter->fixed.used += MIN(cost, RATE_COUNT_MAX - counter->fixed.used);
}

static int64_t expiry_us(const struct counter *counter)
{
    return counter->fixed.used ? counter->fixed.end_us : counter->stamp_us;
}

const struct algorithm fixed_algorithm = {start,   pass_time, apply,    remaining,
                                          wait_us, charge,    expiry_us};
