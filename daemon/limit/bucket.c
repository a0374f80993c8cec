/* The token bucket. Each microsecond adds `rate.count` parts, and a period's worth of microseconds
 * in parts makes a token, so nothing is ever rounded away. */
#include "limit/algorithm.h"

/* Four billion tokens at one a year would overflow any clock. */
#define LONGEST_WAIT_US (INT64_C(100) * 366 * 86400 * US_PER_S)

typedef unsigned __int128 parts;

static uint64_t parts_per_token(struct rate rate)
{
    return rate.period_s * (uint64_t)US_PER_S;
}

static void fill(struct bucket *bucket)
{
    bucket->tokens = bucket->capacity;
    bucket->fraction = 0;
}

static parts parts_short_of(const struct bucket *bucket, uint32_t tokens)
{
    if (bucket->tokens >= tokens)
        return 0;
    return (parts)(tokens - bucket->tokens) * parts_per_token(bucket->rate) -
           (uint64_t)bucket->fraction;
}

/* Dividing 128 bits is a library call, and real limits seldom need it. */
static parts divide(parts dividend, uint64_t divisor)
{
    return dividend >> 64 ? dividend / divisor : (uint64_t)dividend / divisor;
}

static int64_t time_to_hold_us(const struct bucket *bucket, uint32_t tokens)
{
    uint32_t count = bucket->rate.count;
    parts span_us = divide(parts_short_of(bucket, tokens) + count - 1, count);

    return span_us < LONGEST_WAIT_US ? (int64_t)span_us : LONGEST_WAIT_US;
}

static void start(struct counter *counter, const struct limit_rule *rule)
{
    counter->bucket = (struct bucket){.capacity = rule->size + rule->reserve, .rate = rule->rate};
    fill(&counter->bucket);
}

static void pass_time(struct counter *counter, int64_t span_us)
{
    struct bucket *bucket = &counter->bucket;
    parts gained = (parts)(uint64_t)MAX(span_us, 0) * bucket->rate.count;

    if (gained >= parts_short_of(bucket, bucket->capacity)) {
        fill(bucket);
        return;
    }
    parts held = gained + (uint64_t)bucket->fraction;
    parts tokens = divide(held, parts_per_token(bucket->rate));

    bucket->tokens += (uint32_t)tokens;
    bucket->fraction = (int64_t)(held - tokens * parts_per_token(bucket->rate));
}

static bool apply(struct counter *counter, const struct limit_rule *rule)
{
    struct bucket *bucket = &counter->bucket;
    uint32_t capacity = rule->size + rule->reserve;
    bool was_full = bucket->tokens == bucket->capacity;

    if (bucket->capacity == capacity && bucket->rate.count == rule->rate.count &&
        bucket->rate.period_s == rule->rate.period_s)
        return false;
    bucket->fraction = (int64_t)divide((parts)(uint64_t)bucket->fraction * rule->rate.period_s,
                                       bucket->rate.period_s);
    bucket->capacity = capacity;
    bucket->rate = rule->rate;
    if (was_full || bucket->tokens >= capacity)
        fill(bucket);
    return true;
}

static uint32_t remaining(const struct counter *counter, const struct limit_rule *rule)
{
    return MAX(counter->bucket.tokens, rule->reserve) - rule->reserve;
}

static int64_t wait_us(const struct counter *counter, const struct limit_rule *rule,
                       uint32_t wanted)
{
    return time_to_hold_us(&counter->bucket, MIN(wanted + rule->reserve, counter->bucket.capacity));
}

static void charge(struct counter *counter, uint32_t cost)
{
    counter->bucket.tokens -= MIN(cost, counter->bucket.tokens);
}

static int64_t expiry_us(const struct counter *counter)
{
    return counter->stamp_us + time_to_hold_us(&counter->bucket, counter->bucket.capacity);
}

const struct algorithm bucket_algorithm = {start,   pass_time, apply,    remaining,
                                           wait_us, charge,    expiry_us};
