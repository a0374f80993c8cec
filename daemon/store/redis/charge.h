/* One request's limits on their way to the script and back. All are in one Cluster slot. */
#pragma once

#include "store/redis/call.h"
#include "store/redis/redis.h"

struct charge {
    enum decision_mode mode;
    size_t count;
    const struct counter_name *names;
    struct limit_check *checks;
    /* If above zero, this gives back what was charged at that time, and sets no standings. */
    int64_t refunds_us;
    /* If not NULL, gets each check's counter as the decision found it. */
    struct counter *found;
    void (*done)(struct charge *charge);

    enum call_fate fate;
    bool passed;
    int64_t now_us;

    /* Set by charge_name_keys(). */
    struct buffer keys;
    struct {
        uint32_t start, length;
        uint64_t hash;
        uint16_t slot;
        uint8_t in_batch;
    } key[LIMIT_CHECKS_MAX];
    TAILQ_ENTRY(charge) queue;
};

TAILQ_HEAD(charge_queue, charge);

/* False without memory. The owner frees `keys`, and may use the charge again before that. */
bool charge_name_keys(struct charge *charge, const struct redis_store *redis);

static inline struct slice charge_key(const struct charge *charge, size_t index)
{
    return (struct slice){charge->keys.data + charge->key[index].start, charge->key[index].length};
}

/* Whether the decision took this check's cost. Of checks that share a counter, only one does. */
bool charge_took(const struct charge *charge, size_t index);
