/* The memory of one limit for one subject, under any of the three algorithms.
 *
 * All arithmetic is on whole numbers, so that it is exact and Redis's script can match it. Time is
 * an argument, in microseconds since the epoch. Nothing here locks, allocates or does I/O. */
#pragma once

#include "limit/rule.h"

/* A window spans at most 62 slots of 1/60 of its length, rounded down. */
#define ROLLING_SLOTS_MAX 62

/* A counter's time stands still while the clock is behind it, so stepping back and forth gains
 * nothing. A clock that is further behind than this has been corrected: the counter moves to it. */
#define COUNTER_CLOCK_SLACK_US INT64_C(600000000)

struct bucket {
    int64_t fraction; /* of a token, in parts of 1 / (the period in microseconds) */
    uint32_t tokens;
    uint32_t capacity; /* this and the rate are those last applied */
    struct rate rate;
};

struct fixed_window {
    int64_t end_us;
    uint32_t used;
    uint32_t period_s;
};

/* Requests that fell in one sixtieth of the window. All come free a window after the last. */
struct rolling_slot {
    int64_t last_us;
    uint32_t count;
};

struct rolling_window {
    uint32_t period_s;
    uint32_t length;
    struct rolling_slot slots[ROLLING_SLOTS_MAX]; /* oldest first; only `length` are set */
};

struct counter {
    enum limit_kind kind;
    bool changed;     /* it differs from its stored form by more than the passing of time */
    int64_t stamp_us; /* the time that the state is true for */
    union {
        struct bucket bucket;
        struct fixed_window fixed;
        struct rolling_window rolling;
    };
};

/* Makes the counter of a subject that has used nothing. */
void counter_start(struct counter *counter, const struct limit_rule *rule, int64_t now_us);

/* Lets time pass under the rule last applied, then applies `rule`, which is of the same kind. The
 * functions below need a counter that has been started or advanced with the rule they are given. */
void counter_advance(struct counter *counter, const struct limit_rule *rule, int64_t now_us);

uint32_t counter_remaining(const struct counter *counter, const struct limit_rule *rule);

/* How long until `wanted` remain, or as many as ever can. */
int64_t counter_wait_us(const struct counter *counter, const struct limit_rule *rule,
                        uint32_t wanted);

/* A bucket stops at empty, and a window at RATE_COUNT_MAX. */
void counter_charge(struct counter *counter, uint32_t cost);

/* From this time on the counter is as good as new, and a store may forget it. Needs no rule. */
int64_t counter_expiry_us(const struct counter *counter);
