/* Keeps the directory a true cache of Redis's keys and accounts.
 *
 * An answer and the news that outdates it travel on different connections. So a reader takes a
 * stamp before it asks, and its answer is kept only if no news has come since. Any thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/memory/directory.h"

#define KEY_CACHE_STRIPES 1024

struct key_cache {
    struct directory *directory;
    pthread_mutex_t lock;
    _Atomic uint32_t stamps[KEY_CACHE_STRIPES];
};

struct cache_stamp {
    uint32_t stripe, value;
};

struct cache_stamp key_cache_stamp_key(struct key_cache *cache, const struct key_hash *hash);
struct cache_stamp key_cache_stamp_account(struct key_cache *cache, const char *name);

/* `stamps` are the key's and, for a known key, its account's. */
void key_cache_keep(struct key_cache *cache, const struct key_question *answer,
                    const struct cache_stamp stamps[static 2]);

void key_cache_forget_key(struct key_cache *cache, const struct key_hash *hash);
void key_cache_forget_account(struct key_cache *cache, const char *name);
void key_cache_clear(struct key_cache *cache);
