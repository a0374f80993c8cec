#include "store/redis/key_cache.h"

#include "base/hash.h"

static struct cache_stamp stamp_of(struct key_cache *cache, const void *name, size_t length)
{
    uint32_t stripe = hash_bytes(name, length) % KEY_CACHE_STRIPES;

    return (struct cache_stamp){stripe, cache->stamps[stripe]};
}

struct cache_stamp key_cache_stamp_key(struct key_cache *cache, const struct key_hash *hash)
{
    return stamp_of(cache, hash, sizeof *hash);
}

struct cache_stamp key_cache_stamp_account(struct key_cache *cache, const char *name)
{
    return stamp_of(cache, name, strlen(name));
}

static bool is_fresh(struct key_cache *cache, struct cache_stamp stamp)
{
    return cache->stamps[stamp.stripe] == stamp.value;
}

void key_cache_keep(struct key_cache *cache, const struct key_question *answer,
                    const struct cache_stamp stamps[static 2])
{
    struct account_record record = {answer->account.name, answer->account.plan, &answer->hash, 1};

    pthread_mutex_lock(&cache->lock);
    if (is_fresh(cache, stamps[0]) && answer->status != KEY_KNOWN)
        directory_mark_key(cache->directory, &answer->hash, answer->status);
    else if (is_fresh(cache, stamps[0]) && is_fresh(cache, stamps[1]))
        directory_put(cache->directory, &record);
    pthread_mutex_unlock(&cache->lock);
}

/* After this, no answer that was read earlier can be kept. */
static void outdate(struct key_cache *cache, uint32_t first_stripe, uint32_t count)
{
    pthread_mutex_lock(&cache->lock);
    for (uint32_t i = 0; i < count; i++)
        cache->stamps[first_stripe + i]++;
    pthread_mutex_unlock(&cache->lock);
}

void key_cache_forget_key(struct key_cache *cache, const struct key_hash *hash)
{
    outdate(cache, key_cache_stamp_key(cache, hash).stripe, 1);
    directory_forget_key(cache->directory, hash);
}

void key_cache_forget_account(struct key_cache *cache, const char *name)
{
    outdate(cache, key_cache_stamp_account(cache, name).stripe, 1);
    directory_remove_account(cache->directory, name, KEY_UNCHECKED);
}

void key_cache_clear(struct key_cache *cache)
{
    outdate(cache, 0, KEY_CACHE_STRIPES);
    directory_clear(cache->directory);
}
