#include "store/redis/refusals.h"

#include <stdlib.h>

/* Short of 100 ms, so that a reset at another node shows within that. */
#define LIFE_US (90 * US_PER_MS)

struct refusal {
    size_t count;
    uint64_t resets;
    int64_t decided_us; /* by Redis's clock */
    int64_t noted_us;   /* by ours */
    int64_t life_us;
    struct {
        uint64_t key_hash;
        uint32_t charges;
        struct limit_check check;
    } limits[];
};

static int64_t steady_us(const struct redis_store *redis)
{
    return redis->store->clock_us ? redis->store->clock_us() : clock_monotonic_us();
}

static struct refusal **place_of(struct refusals *refusals, const struct charge *charge)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < charge->count; i++)
        hash = hash * 31 + charge->key[i].hash + charge->checks[i].rule.size;
    return &refusals->places[hash % REFUSAL_PLACES];
}

static uint32_t *charges_of(struct refusals *refusals, const struct charge *charge, size_t index)
{
    return &refusals->charges[charge->key[index].hash % REFUSAL_PLACES];
}

void refusals_note(struct refusals *refusals, const struct charge *charge,
                   const struct redis_store *redis)
{
    struct refusal **place = place_of(refusals, charge);
    int64_t life_us = charge->mode == DECISION_ENFORCE && !charge->passed ? LIFE_US : 0;

    for (size_t i = 0; i < charge->count; i++) {
        int64_t more_us = charge->checks[i].standing.more_us;

        if (charge_took(charge, i)) {
            ++*charges_of(refusals, charge, i);
            life_us = 0;
        } else if (more_us > 0) {
            life_us = MIN(life_us, more_us);
        }
    }
    struct refusal *refusal =
        life_us ? realloc(*place, sizeof *refusal + charge->count * sizeof refusal->limits[0])
                : NULL;

    if (!refusal)
        return;
    *place = refusal;
    *refusal =
        (struct refusal){charge->count, redis->resets, charge->now_us, steady_us(redis), life_us};
    for (size_t i = 0; i < charge->count; i++) {
        refusal->limits[i].key_hash = charge->key[i].hash;
        refusal->limits[i].charges = *charges_of(refusals, charge, i);
        refusal->limits[i].check = charge->checks[i];
    }
}

static bool ask_the_same(const struct limit_check *a, const struct limit_check *b)
{
    return memcmp(&a->rule, &b->rule, sizeof a->rule) == 0 && a->cost == b->cost &&
           a->shadow == b->shadow && a->count_refused == b->count_refused &&
           a->room_only == b->room_only;
}

static int64_t shorten(int64_t span_us, int64_t by_us)
{
    return span_us ? MAX(span_us - by_us, 1) : 0;
}

bool refusals_answer(struct refusals *refusals, struct charge *charge,
                     const struct redis_store *redis)
{
    const struct refusal *refusal = *place_of(refusals, charge);

    if (!refusal || refusal->count != charge->count || charge->mode != DECISION_ENFORCE)
        return false;
    for (size_t i = 0; i < charge->count; i++)
        if (refusal->limits[i].key_hash != charge->key[i].hash ||
            refusal->limits[i].charges != *charges_of(refusals, charge, i) ||
            !ask_the_same(&refusal->limits[i].check, &charge->checks[i]))
            return false;

    int64_t age_us = steady_us(redis) - refusal->noted_us;

    if (age_us < 0 || age_us >= refusal->life_us || refusal->resets != redis->resets)
        return false;
    for (size_t i = 0; i < charge->count; i++) {
        struct limit_standing *standing = &charge->checks[i].standing;

        charge->checks[i] = refusal->limits[i].check;
        standing->wait_us = shorten(standing->wait_us, age_us);
        standing->more_us = shorten(standing->more_us, age_us);
        standing->full_us = shorten(standing->full_us, age_us);
    }
    charge->passed = false;
    charge->now_us = refusal->decided_us + age_us;
    return true;
}

void refusals_free(struct refusals *refusals)
{
    for (size_t i = 0; i < REFUSAL_PLACES; i++)
        free(refusals->places[i]);
}
