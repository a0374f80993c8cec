/* What a limit allows, and how it stands. */
#pragma once

#include "limit/rate.h"

/* Stored with counters: the numbers never change. */
enum limit_kind { LIMIT_BUCKET = 1, LIMIT_FIXED = 2, LIMIT_ROLLING = 3 };

static inline const char *limit_kind_name(enum limit_kind kind)
{
    return kind == LIMIT_BUCKET ? "bucket" : kind == LIMIT_FIXED ? "fixed" : "rolling";
}

struct limit_rule {
    enum limit_kind kind;
    struct rate rate;
    /* How many may pass at once: a bucket's burst, or a window's `rate.count`. */
    uint32_t size;
    /* Routes may share one bucket and give it different bursts. It then holds the largest, and
     * this rule leaves the difference untouched. Otherwise 0. */
    uint32_t reserve;
};

/* Spans are counted from the time of the decision, and are 0 when there is nothing to wait for. */
struct limit_standing {
    uint32_t remaining;
    int64_t wait_us; /* until there is room for the cost; only in a refused request */
    int64_t more_us; /* until `remaining` rises */
    int64_t full_us; /* until `remaining` is the rule's size */
};
