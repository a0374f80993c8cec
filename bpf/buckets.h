/* Token buckets that are exact across CPUs without a lock. A refusal writes nothing. */
#pragma once

#include "maps.h"

#define SWAP_TRIES 3

FILTER_INLINE struct bucket_set *bucket_set_of(enum filter_limit_id limit, __u64 owner)
{
    return array_at(&buckets, bucket_set_index(limit, owner));
}

/* The searches of a set have no branches, which many sources would make unpredictable. */
FILTER_INLINE struct bucket *bucket_owned(struct bucket_set *set, __u64 owner)
{
    __u64 missing = 1;
    __u64 found = 0;

    for (int way = 0; way < BUCKET_WAYS - 1; way++) {
        __u64 difference = READ_ONCE(set->ways[way].owner) ^ owner;
        __u64 negated = -difference;

        OPAQUE(negated);
        missing &= (difference | negated) >> 63;
        found += missing;
    }
    struct bucket *bucket = &set->ways[found];

    return READ_ONCE(bucket->owner) == owner ? bucket : NULL;
}

/* The way rides in the low bits of the time. */
FILTER_INLINE struct bucket *bucket_fullest(struct bucket_set *set)
{
    __s64 least = READ_ONCE(set->ways[0].full_at_ns) & -BUCKET_WAYS;

    for (int way = 1; way < BUCKET_WAYS; way++) {
        __s64 gap = ((READ_ONCE(set->ways[way].full_at_ns) & -BUCKET_WAYS) | way) - least;
        __s64 is_less = gap >> 63;

        OPAQUE(is_less);
        least += gap & is_less;
    }
    return &set->ways[least & (BUCKET_WAYS - 1)];
}

/* The owner's bucket. One who has none takes over the fullest in the set, so an abuser's, being
 * the emptiest, outlasts any number of forged sources. */
FILTER_INLINE __s64 *bucket_of(enum filter_limit_id limit, __u64 owner, __s64 now_ns,
                               struct filter_counters *tally)
{
    struct bucket_set *set = bucket_set_of(limit, owner);

    if (!set)
        return NULL;

    struct bucket *bucket = bucket_owned(set, owner);

    if (bucket)
        return &bucket->full_at_ns;

    struct bucket *victim = bucket_fullest(set);
    __u64 previous = READ_ONCE(victim->owner);
    __s64 full_at_ns = READ_ONCE(victim->full_at_ns);

    /* Another CPU may have just seated this owner, and its charge would steer us to a second way.
     * If it does so from here on, it picks the way that we did. */
    bucket = bucket_owned(set, owner);
    if (bucket)
        return &bucket->full_at_ns;
    if (__sync_bool_compare_and_swap(&victim->owner, previous, owner) && full_at_ns > now_ns) {
        __sync_val_compare_and_swap(&victim->full_at_ns, full_at_ns, now_ns);
        tally->evictions++;
    }
    return &victim->full_at_ns;
}

FILTER_INLINE bool bucket_has(__s64 *full_at_ns, const struct filter_limit *limit, __s64 cost_ns,
                              __s64 now_ns)
{
    __s64 seen = READ_ONCE(*full_at_ns);
    __s64 empty = now_ns + limit->depth_ns;

    /* Emptier than empty: a packet was charged at a slower rate just as that was replaced. */
    if (seen > empty + BUCKET_SKEW_NS)
        __sync_val_compare_and_swap(full_at_ns, seen, empty);
    return seen + cost_ns <= empty;
}

FILTER_INLINE bool bucket_take(__s64 *full_at_ns, const struct filter_limit *limit, __s64 cost_ns,
                               __s64 now_ns)
{
    __s64 latest = now_ns + limit->depth_ns - cost_ns;

    if (!bucket_has(full_at_ns, limit, cost_ns, now_ns))
        return false;
    for (int tries = 0; tries < SWAP_TRIES; tries++) {
        __s64 seen = READ_ONCE(*full_at_ns);

        if (seen > latest)
            return false;
        if (__sync_bool_compare_and_swap(full_at_ns, seen,
                                         (seen > now_ns ? seen : now_ns) + cost_ns))
            return true;
    }
    /* Adding cannot lose a race. It never admits too many, but may overdraw by a packet a CPU. */
    return __sync_fetch_and_add(full_at_ns, cost_ns) <= latest;
}

/* Accepts NULL. */
FILTER_INLINE void bucket_refund(__s64 *full_at_ns, const struct filter_limit *limit)
{
    if (full_at_ns)
        __sync_fetch_and_add(full_at_ns, -limit->interval_ns);
}
