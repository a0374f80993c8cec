/* Token buckets that are exact across CPUs without a lock. A refusal writes nothing. */
#pragma once

#include "maps.h"

/* The built-in that yields a truth value costs several instructions more. */
FILTER_INLINE bool swap(void *word, __u64 expected, __u64 wanted)
{
    return __sync_val_compare_and_swap((__u64 *)word, expected, wanted) == expected;
}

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
FILTER_INLINE __s64 *bucket_of(struct bucket_set *set, __u64 owner, __s64 now_ns,
                               struct filter_counters *tally)
{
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
    if (swap(&victim->owner, previous, owner) && RARELY(full_at_ns > now_ns)) {
        swap(&victim->full_at_ns, full_at_ns, now_ns);
        tally->evictions++;
    }
    return &victim->full_at_ns;
}

/* `seen` is what was read from `full_at_ns`. */
FILTER_INLINE bool bucket_has(__s64 *full_at_ns, __s64 seen, const struct filter_limit *limit,
                              __s64 cost_ns, __s64 now_ns)
{
    __s64 empty = now_ns + limit->depth_ns;

    if (seen + cost_ns <= empty)
        return true;
    /* Emptier than empty: a packet was charged at a slower rate just as that was replaced. */
    if (RARELY(seen > empty + BUCKET_SKEW_NS))
        swap(full_at_ns, seen, empty);
    return false;
}

FILTER_INLINE bool bucket_take(__s64 *full_at_ns, const struct filter_limit *limit, __s64 cost_ns,
                               __s64 now_ns)
{
    __s64 seen = READ_ONCE(*full_at_ns);

    if (!bucket_has(full_at_ns, seen, limit, cost_ns, now_ns))
        return false;
    if (USUALLY(swap(full_at_ns, seen, (seen > now_ns ? seen : now_ns) + cost_ns)))
        return true;

    /* Another CPU has just brought the time up to now. That leaves an addition, which cannot lose
     * a race, and which is taken back if the tokens have gone. */
    if (__sync_fetch_and_add(full_at_ns, cost_ns) + cost_ns <= now_ns + limit->depth_ns)
        return true;
    __sync_fetch_and_add(full_at_ns, -cost_ns);
    return false;
}

/* Accepts NULL. */
FILTER_INLINE void bucket_refund(__s64 *full_at_ns, const struct filter_limit *limit)
{
    if (full_at_ns)
        __sync_fetch_and_add(full_at_ns, -limit->interval_ns);
}
