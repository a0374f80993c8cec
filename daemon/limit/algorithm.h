/* What each algorithm provides to limit/counter.c. The meanings are those in limit/counter.h. */
#pragma once

#include "base/clock.h"
#include "limit/counter.h"

struct algorithm {
    void (*start)(struct counter *counter, const struct limit_rule *rule);
    /* The stamp has just moved by `span_us`. If that is negative, the clock has been corrected. */
    void (*pass_time)(struct counter *counter, int64_t span_us);
    /* Says whether the rule differs from the one last applied. */
    bool (*apply)(struct counter *counter, const struct limit_rule *rule);
    uint32_t (*remaining)(const struct counter *counter, const struct limit_rule *rule);
    /* Asked only for more than remain, and no more than the rule's size. */
    int64_t (*wait_us)(const struct counter *counter, const struct limit_rule *rule,
                       uint32_t wanted);
    void (*charge)(struct counter *counter, uint32_t cost);
    int64_t (*expiry_us)(const struct counter *counter);
};

extern const struct algorithm bucket_algorithm;
extern const struct algorithm fixed_algorithm;
extern const struct algorithm rolling_algorithm;
