#include "limit/counter.h"

#include "limit/algorithm.h"

static const struct algorithm *const algorithms[] = {
    [LIMIT_BUCKET] = &bucket_algorithm,
    [LIMIT_FIXED] = &fixed_algorithm,
    [LIMIT_ROLLING] = &rolling_algorithm,
};

void counter_start(struct counter *counter, const struct limit_rule *rule, int64_t now_us)
{
    counter->kind = rule->kind;
    counter->changed = false;
    counter->stamp_us = now_us;
    algorithms[counter->kind]->start(counter, rule);
}

void counter_advance(struct counter *counter, const struct limit_rule *rule, int64_t now_us)
{
    const struct algorithm *algorithm = algorithms[counter->kind];
    int64_t span_us = now_us - counter->stamp_us;
    bool corrected = span_us < -COUNTER_CLOCK_SLACK_US;

    if (span_us > 0 || corrected) {
        counter->stamp_us = now_us;
        algorithm->pass_time(counter, span_us);
    }
    if (corrected)
        counter->changed = true;

    /* A new rule is stored even by a refusal, or the wait that it promised would not be true. */
    if (algorithm->apply(counter, rule) && counter_expiry_us(counter) > counter->stamp_us)
        counter->changed = true;
}

uint32_t counter_remaining(const struct counter *counter, const struct limit_rule *rule)
{
    return algorithms[counter->kind]->remaining(counter, rule);
}

int64_t counter_wait_us(const struct counter *counter, const struct limit_rule *rule,
                        uint32_t wanted)
{
    wanted = MIN(wanted, rule->size);
    if (counter_remaining(counter, rule) >= wanted)
        return 0;
    return algorithms[counter->kind]->wait_us(counter, rule, wanted);
}

void counter_charge(struct counter *counter, uint32_t cost)
{
    if (cost == 0)
        return;
    algorithms[counter->kind]->charge(counter, cost);
    counter->changed = true;
}

int64_t counter_expiry_us(const struct counter *counter)
{
    return algorithms[counter->kind]->expiry_us(counter);
}
