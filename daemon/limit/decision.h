/* The all-or-nothing decision over the limits of one request. */
#pragma once

#include "limit/counter.h"

/* A plan's limits, a route's, and the address's rejections. */
#define LIMIT_CHECKS_MAX 17

enum decision_mode {
    DECISION_ENFORCE, /* charge all if all have room */
    DECISION_PEEK,    /* say what ENFORCE would refuse, and charge nothing */
    DECISION_FORCE,   /* charge all, room or not: for what has already happened */
};

struct limit_check {
    struct limit_rule rule;
    uint32_t cost;      /* 0 always has room */
    bool shadow;        /* lacking room refuses nothing, and then it is not charged */
    bool count_refused; /* charged, if it has room, even when another limit refuses */
    bool room_only;     /* needs room and is not charged, unless by DECISION_FORCE */

    /* Set by the decision. */
    bool lacked_room;
    struct limit_standing standing; /* after any charge */
};

/* Says whether the request passes. `counters[i]` belongs to `checks[i]`, and has been loaded or
 * started. Checks may share a counter, which is then charged once. The caller stores each counter
 * that is `changed`, refused or not, except after a peek. */
bool decision_make(enum decision_mode mode, struct limit_check *checks,
                   struct counter *const *counters, size_t count, int64_t now_us);

/* Of a refused request, the check that speaks for it: the longest wait, then the longer window. */
size_t decision_refuser(const struct limit_check *checks, size_t count);
