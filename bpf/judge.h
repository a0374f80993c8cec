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

    if (!limit->interval_ns)
        return OUTCOME_WITHIN_LIMITS;

    __s64 *bucket = bucket_of(FILTER_PACKETS, trial->client_hash, trial->now_ns, trial->tally);
    __u64 cost_ns = (__u64)limit->interval_ns * trial->segments;

    /* Else more segments than the burst could never pass. */
    if (cost_ns > (__u64)limit->depth_ns)
        cost_ns = (__u64)limit->depth_ns;
    if (bucket && !bucket_take(bucket, limit, (__s64)cost_ns, trial->now_ns))
        return OUTCOME_PACKETS;
    return OUTCOME_WITHIN_LIMITS;
}

FILTER_INLINE bool is_newcomer(const struct trial *trial)
{
    const struct served_set *set = array_at(&served, served_set_index(trial->client_hash));

    return set && !served_set_has(set, trial->client_hash, trial->now_ns);
}

/* The narrowest bucket is charged first, so that one abuser cannot spend what others share. */
FILTER_INLINE enum packet_outcome judge_connection(const struct trial *trial)
{
    const struct filter_limit *own = &trial->rules->limits[FILTER_CONNECTIONS];
    const struct filter_limit *network = &trial->rules->limits[FILTER_PREFIX_CONNECTIONS];
    const struct filter_limit *all = &trial->rules->limits[FILTER_NEWCOMERS];
    __s64 now_ns = trial->now_ns;
    __s64 *own_bucket = NULL;
    __s64 *network_bucket = NULL;

    /* A forged flood ends here, having written nothing. */
    if (all->interval_ns && !bucket_has(&newcomers.full_at_ns, all, all->interval_ns, now_ns) &&
        is_newcomer(trial))
        return OUTCOME_NEWCOMERS;

    __u64 network_hash = filter_hash(&control.key, filter_address_network(trial->source), 0);

    prefetch(bucket_set_of(FILTER_CONNECTIONS, trial->client_hash));
    prefetch(array_at(&served, served_set_index(trial->client_hash)));
    prefetch(bucket_set_of(FILTER_PREFIX_CONNECTIONS, network_hash));
    if (own->interval_ns)
        own_bucket = bucket_of(FILTER_CONNECTIONS, trial->client_hash, now_ns, trial->tally);
    if (own_bucket && !bucket_take(own_bucket, own, own->interval_ns, now_ns))
        return OUTCOME_CONNECTIONS;
    if (!(network->interval_ns | all->interval_ns) || !is_newcomer(trial))
        return OUTCOME_WITHIN_LIMITS;

    if (network->interval_ns)
        network_bucket = bucket_of(FILTER_PREFIX_CONNECTIONS, network_hash, now_ns, trial->tally);
    if (network_bucket && !bucket_take(network_bucket, network, network->interval_ns, now_ns)) {
        bucket_refund(own_bucket, own);
        return OUTCOME_PREFIX_CONNECTIONS;
    }
    if (all->interval_ns && !bucket_take(&newcomers.full_at_ns, all, all->interval_ns, now_ns)) {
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
