/* Decides a packet's outcome: allows, then bans, then every limit or none. */
#pragma once

#include "buckets.h"
#include "lists.h"
#include "parse.h"

struct trial {
    const struct filter_rules *rules;
    struct filter_counters *tally;
    struct filter_address source;
    __u64 client_hash;
    __s64 now_ns;
    __u32 segments; /* how many packets were merged into this one */
};

FILTER_INLINE enum packet_outcome judge_segment(const struct trial *trial)
{
    const struct filter_limit *limit = &trial->rules->limits[FILTER_PACKETS];
    struct bucket_set *set = bucket_set_of(FILTER_PACKETS, trial->client_hash);

    if (RARELY(!set || !limit->interval_ns))
        return OUTCOME_WITHIN_LIMITS;

    __s64 *bucket = bucket_of(set, trial->client_hash, trial->now_ns, trial->tally);
    __u64 cost_ns = (__u64)limit->interval_ns * trial->segments;

    /* Else more segments than the burst could never pass. */
    if (trial->segments > 1 && cost_ns > (__u64)limit->depth_ns)
        cost_ns = (__u64)limit->depth_ns;
    return bucket_take(bucket, limit, (__s64)cost_ns, trial->now_ns) ? OUTCOME_WITHIN_LIMITS
                                                                     : OUTCOME_PACKETS;
}

FILTER_INLINE bool is_newcomer(const struct trial *trial)
{
    __u32 index = served_set_index(trial->client_hash);

    if (USUALLY(!(served_hints[index] & served_hint(served_mark(trial->client_hash, 0)))))
        return true;

    const struct served_set *set = array_at(&served, index);

    return set && !served_set_has(set, trial->client_hash, trial->now_ns);
}

/* The narrowest bucket is charged first, so that one abuser cannot spend what others share. */
FILTER_INLINE enum packet_outcome judge_connection(const struct trial *trial)
{
    const struct filter_limit *own = &trial->rules->limits[FILTER_CONNECTIONS];
    const struct filter_limit *network = &trial->rules->limits[FILTER_PREFIX_CONNECTIONS];
    const struct filter_limit *all = &trial->rules->limits[FILTER_NEWCOMERS];
    __s64 *all_bucket = &newcomers.full_at_ns;
    __s64 now_ns = trial->now_ns;
    __s64 *own_bucket = NULL;
    __s64 *network_bucket = NULL;

    /* A forged flood ends here, having written nothing. */
    if (all->interval_ns &&
        !bucket_has(all_bucket, READ_ONCE(*all_bucket), all, all->interval_ns, now_ns) &&
        is_newcomer(trial))
        return OUTCOME_NEWCOMERS;

    __u64 network_hash = filter_hash(&control.key, filter_address_network(trial->source), 0);
    struct bucket_set *network_set = bucket_set_of(FILTER_PREFIX_CONNECTIONS, network_hash);
    struct bucket_set *own_set = bucket_set_of(FILTER_CONNECTIONS, trial->client_hash);

    if (RARELY(!own_set || !network_set))
        return OUTCOME_WITHIN_LIMITS;
    if (USUALLY(network->interval_ns))
        prefetch(network_set);
    if (USUALLY(own->interval_ns)) {
        own_bucket = bucket_of(own_set, trial->client_hash, now_ns, trial->tally);
        if (!bucket_take(own_bucket, own, own->interval_ns, now_ns))
            return OUTCOME_CONNECTIONS;
    }
    if (!(network->interval_ns | all->interval_ns) || !is_newcomer(trial))
        return OUTCOME_WITHIN_LIMITS;

    if (USUALLY(network->interval_ns)) {
        network_bucket = bucket_of(network_set, network_hash, now_ns, trial->tally);
        if (!bucket_take(network_bucket, network, network->interval_ns, now_ns)) {
            bucket_refund(own_bucket, own);
            return OUTCOME_PREFIX_CONNECTIONS;
        }
    }
    if (RARELY(all->interval_ns) && !bucket_take(all_bucket, all, all->interval_ns, now_ns)) {
        bucket_refund(own_bucket, own);
        bucket_refund(network_bucket, network);
        return OUTCOME_NEWCOMERS;
    }
    return OUTCOME_WITHIN_LIMITS;
}

FILTER_INLINE enum packet_outcome judge(const struct trial *trial, enum shape shape)
{
    if (shape == SHAPE_ANONYMOUS)
        return OUTCOME_MALFORMED;

    int kinds = list_search(trial->source, trial->now_ns);

    if (kinds & (LIST_ALLOW | LIST_EXEMPT))
        return OUTCOME_ALLOWED;
    if (kinds)
        return OUTCOME_BANNED;
    if (shape == SHAPE_SEGMENT)
        return judge_segment(trial);
    return shape == SHAPE_CONNECTION ? judge_connection(trial) : OUTCOME_MALFORMED;
}
