/* One shard's counters: a hash table over its cells. All but locking needs the shard's lock. */
#pragma once

#include "store/memory/counter_memory.h"

/* What a cell says of its counter, besides the count. */
struct counter_label {
    struct hash128 id;
    enum counter_keeping keeping;
    enum counter_pool pool;
};

static inline unsigned shard_number(struct hash128 id)
{
    return (unsigned)(id.high % COUNTER_SHARDS);
}

/* Mends the shard if a process died in it. False, without the lock, if there is no memory to map
 * what another process has added. */
bool shard_lock(struct shard *shard);
void shard_unlock(struct shard *shard);

/* The counter's cell, or 0. */
uint32_t shard_find(const struct shard *shard, struct hash128 id);

bool cell_is_counter(const struct cell *cell);
struct counter_label cell_label(const struct cell *cell);

/* Returns the highest of the counter's cells. */
uint32_t shard_load(const struct shard *shard, uint32_t number, struct counter *counter);

/* Without memory for all of a rolling window's slots, the last ones come free together, late. */
void shard_store(struct shard *shard, uint32_t number, const struct counter *counter);

/* False without memory, or if its pool is POOL_BOUNDED and holds `bound` counters. */
bool shard_add(struct shard *shard, const struct counter_label *label,
               const struct counter *counter, uint32_t bound);
void shard_remove(struct shard *shard, uint32_t number);

/* Adds or replaces. */
bool shard_put(struct shard *shard, const struct counter_label *label,
               const struct counter *counter, uint32_t bound);

/* Visits the counters, or just the unsaved ones, under the shard's lock, which it takes and lets
 * go of every few cells. `visit` may remove or move its counter. False if it could not lock. */
bool shard_walk(struct shard *shard, bool unsaved_only,
                void (*visit)(struct shard *shard, uint32_t number, void *context), void *context);
