/* Keeps track of the heaviest dropped clients, at a cost that a flood cannot raise. */
#pragma once

#include "judge.h"

#define EXACT_DROPS_A_TICK 32
#define SAMPLE_BITS 6

/* How many drops this one stands for: itself while drops are few, then one in 64 speaks for all.
 * The choice is scrambled, or it would miss sources that take turns. */
FILTER_INLINE __u32 sample_weight(struct filter_counters *tally, __s64 now_ns)
{
    if (RARELY(tally->tick_began_ns != now_ns)) {
        tally->tick_began_ns = now_ns;
        tally->drops_this_tick = 0;
    }
    __u64 drops = ++tally->drops_this_tick;

    if (RARELY(drops <= EXACT_DROPS_A_TICK))
        return 1;
    if ((drops + (__u64)now_ns) * 0x9e3779b97f4a7c15ULL >> (64 - SAMPLE_BITS))
        return 0;
    return 1U << SAMPLE_BITS;
}

int source_vote(__u64 high, __u64 low, __s64 weight, __u32 outcome, __s64 now_ns);

/* A majority vote in each slot: a client keeps it while it has more drops than all its rivals.
 * It is global for the reason that lists.h gives, and so has to return something. */
/* NOLINTNEXTLINE(misc-definitions-in-headers) */
__noinline int source_vote(__u64 high, __u64 low, __s64 weight, __u32 outcome, __s64 now_ns)
{
    struct filter_address client = {high, low};
    __u64 hash = filter_hash(&control.key, client, 0);
    struct dropped_source *source = &sources[hash >> (64 - SOURCE_BITS)];

    if (source->hash != hash) {
        source->lead -= weight;
        if (source->lead > 0 && now_ns - source->last_ns < SOURCE_FOR_NS)
            return 0;
        *source = (struct dropped_source){.client = client, .hash = hash};
    }
    __sync_fetch_and_add(&source->dropped, weight);
    source->lead += weight;
    source->last_ns = now_ns;
    source->outcome = outcome;
    return 0;
}

FILTER_INLINE void source_note_drop(const struct trial *trial, enum packet_outcome outcome)
{
    __s64 weight = sample_weight(trial->tally, trial->now_ns);

    if (RARELY(weight)) {
        struct filter_address client = filter_client(trial->rules, trial->source);

        source_vote(client.high, client.low, weight * trial->segments, outcome, trial->now_ns);
    }
}
