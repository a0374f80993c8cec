#include "limit/decision.h"

#include <assert.h>

static uint32_t capacity_of(const struct limit_check *check)
{
    return check->rule.size + check->rule.reserve;
}

/* A counter that checks share follows the smallest of their rules, or the first of equals. */
static bool leads_its_counter(size_t index, const struct limit_check *checks,
                              struct counter *const *counters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (counters[i] != counters[index])
            continue;
        if (capacity_of(&checks[i]) < capacity_of(&checks[index]) ||
            (capacity_of(&checks[i]) == capacity_of(&checks[index]) && i < index))
            return false;
    }
    return true;
}

static bool is_due(enum decision_mode mode, const struct limit_check *check, bool passes)
{
    if (mode != DECISION_ENFORCE)
        return mode == DECISION_FORCE;
    return !check->room_only && !check->lacked_room && (passes || check->count_refused);
}

static void charge_each_once(enum decision_mode mode, const struct limit_check *checks,
                             struct counter *const *counters, size_t count, bool passes)
{
    for (size_t i = 0; i < count; i++) {
        bool due = is_due(mode, &checks[i], passes);

        for (size_t j = 0; due && j < i; j++)
            due = counters[j] != counters[i] || !is_due(mode, &checks[j], passes);
        if (due)
            counter_charge(counters[i], checks[i].cost);
    }
}

static void report(struct limit_check *check, const struct counter *counter, bool passes)
{
    const struct limit_rule *rule = &check->rule;
    uint32_t remaining = counter_remaining(counter, rule);

    /* A refusal can empty a `count_refused` limit, and then the retry must wait for that too. */
    bool waits = remaining < check->cost && (check->lacked_room || !passes);
    int64_t wait_us = waits ? counter_wait_us(counter, rule, check->cost) : 0;

    check->standing = (struct limit_standing){
        .remaining = remaining,
        .wait_us = waits ? MAX(wait_us, 1) : 0,
        .more_us = counter_wait_us(counter, rule, remaining + 1),
        .full_us = counter_wait_us(counter, rule, rule->size),
    };
}

bool decision_make(enum decision_mode mode, struct limit_check *checks,
                   struct counter *const *counters, size_t count, int64_t now_us)
{
    bool passes = true;

    for (size_t i = 0; i < count; i++)
        if (leads_its_counter(i, checks, counters, count))
            counter_advance(counters[i], &checks[i].rule, now_us);
    for (size_t i = 0; i < count; i++) {
        checks[i].lacked_room = counter_remaining(counters[i], &checks[i].rule) < checks[i].cost;
        if (checks[i].lacked_room && !checks[i].shadow && mode != DECISION_FORCE)
            passes = false;
    }
    charge_each_once(mode, checks, counters, count, passes);
    for (size_t i = 0; i < count; i++)
        report(&checks[i], counters[i], passes);
    return passes;
}

static bool outranks(const struct limit_check *a, const struct limit_check *b)
{
    if (a->shadow != b->shadow)
        return b->shadow;
    if (a->standing.wait_us != b->standing.wait_us)
        return a->standing.wait_us > b->standing.wait_us;
    return a->rule.rate.period_s > b->rule.rate.period_s;
}

size_t decision_refuser(const struct limit_check *checks, size_t count)
{
    size_t refuser = 0;

    assert(count > 0);
    for (size_t i = 1; i < count; i++)
        if (outranks(&checks[i], &checks[refuser]))
            refuser = i;
    return refuser;
}
