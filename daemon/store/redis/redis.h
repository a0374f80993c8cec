/* The store in Redis: what its parts share.
 *
 *   connections   settings, call, link, topology, client; pipeline for threads that may wait
 *   requests      session: identify, and decide through refusals, spread, batcher, batch and debts
 *   following     follower: discovery, feed, rules, key_index
 *   operators     accounts and rules, through journal */
#pragma once

#include "store/backend.h"
#include "store/redis/health.h"
#include "store/redis/key_cache.h"
#include "store/redis/layout.h"
#include "store/redis/scripts.h"
#include "store/redis/topology.h"

struct redis_store {
    struct store *store;
    struct redis_settings settings;
    struct decision_script script;
    atomic_bool layout_is_foreign; /* nothing but the version may then be read or written */
    _Atomic uint64_t resets;       /* of counters, by this node's operators */
    /* While these differ, some key may be missing from its account's set. */
    _Atomic uint64_t index_walks_due, index_walks_done;
    pthread_mutex_t import_lock;
    const struct account_batch *import; /* that this node is writing, and so indexing, or NULL */

    /* The key cache is emptied as soon as the follower reconnects. Until this monotonic time a
     * worker may still be reconnecting, and its look-ups wait for that rather than fail. */
    _Atomic uint64_t recovering_until_ms;

    struct topology topology;
    struct redis_health health;
    struct key_cache keys;
    /* Held from reading rules to learning them, and while saving, so no old value comes last. */
    pthread_mutex_t rules_lock;
    struct follower *follower;
};

static inline uint16_t redis_slot(const struct redis_store *redis, struct slice key)
{
    return redis->settings.mode == REDIS_CLUSTER ? slot_of_key(key) : 0;
}
