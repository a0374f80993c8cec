#include "proxy/lookup_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/hash.h"
#include "base/table.h"

enum { SHARDS = 64 };

/* Unknown keys queue apart, so that guesses cannot push out real ones, and are forgotten sooner,
 * so that a key works moments after it is made. When a queue is full its oldest gives way. */
static const struct {
    uint64_t life_ms;
    size_t most_in_shard;
} terms[] = {[KEY_KNOWN] = {60000, 4096}, [KEY_UNKNOWN] = {5000, 512}};

struct answer {
    struct table_node node;
    TAILQ_ENTRY(answer) link;
    uint64_t expires_ms;
    struct key_hash hash;
    enum key_status status;
    struct account account;
};

struct lookup_cache {
    struct shard {
        pthread_mutex_t lock;
        struct table answers;
        TAILQ_HEAD(, answer) queues[COUNT_OF(terms)];
        size_t lengths[COUNT_OF(terms)];
    } shards[SHARDS];
};

struct lookup_cache *lookup_cache_create(void)
{
    struct lookup_cache *cache = calloc(1, sizeof *cache);

    for (size_t i = 0; cache && i < SHARDS; i++) {
        pthread_mutex_init(&cache->shards[i].lock, NULL);
        TAILQ_INIT(&cache->shards[i].queues[KEY_KNOWN]);
        TAILQ_INIT(&cache->shards[i].queues[KEY_UNKNOWN]);
    }
    return cache;
}

static void forget(struct shard *shard, struct answer *answer)
{
    table_remove(&shard->answers, &answer->node);
    TAILQ_REMOVE(&shard->queues[answer->status], answer, link);
    shard->lengths[answer->status]--;
    free(answer);
}

static void forget_old(struct shard *shard, uint64_t now_ms)
{
    for (size_t status = 0; status < COUNT_OF(terms); status++) {
        struct answer *oldest;

        while (
            (oldest = TAILQ_FIRST(&shard->queues[status])) &&
            (oldest->expires_ms <= now_ms || shard->lengths[status] > terms[status].most_in_shard))
            forget(shard, oldest);
    }
}

void lookup_cache_clear(struct lookup_cache *cache)
{
    for (struct shard *shard = cache->shards; shard < cache->shards + SHARDS; shard++) {
        pthread_mutex_lock(&shard->lock);
        forget_old(shard, UINT64_MAX);
        table_free(&shard->answers, NULL, NULL);
        pthread_mutex_unlock(&shard->lock);
    }
}

void lookup_cache_destroy(struct lookup_cache *cache)
{
    if (cache)
        lookup_cache_clear(cache);
    free(cache);
}

static struct shard *lock_shard(struct lookup_cache *cache, uint64_t hash)
{
    struct shard *shard = &cache->shards[(hash >> 32) % SHARDS];

    pthread_mutex_lock(&shard->lock);
    return shard;
}

static struct answer *find(struct shard *shard, uint64_t hash, const struct key_hash *key)
{
    for (struct table_node *node = table_find(&shard->answers, hash); node;
         node = table_find_next(node))
        if (memcmp(&CONTAINER_OF(node, struct answer, node)->hash, key, sizeof *key) == 0)
            return CONTAINER_OF(node, struct answer, node);
    return NULL;
}

bool lookup_cache_get(struct lookup_cache *cache, struct key_question *question, uint64_t now_ms)
{
    uint64_t hash = hash_bytes(&question->hash, sizeof question->hash);
    struct shard *shard = lock_shard(cache, hash);
    const struct answer *answer = find(shard, hash, &question->hash);
    bool found = answer && answer->expires_ms > now_ms;

    if (found) {
        question->status = answer->status;
        question->account = answer->account;
    }
    pthread_mutex_unlock(&shard->lock);
    return found;
}

void lookup_cache_put(struct lookup_cache *cache, const struct key_question *question,
                      uint64_t asked_ms)
{
    struct answer *answer = malloc(sizeof *answer);
    if (!answer)
        return;

    *answer = (struct answer){.expires_ms = asked_ms + terms[question->status].life_ms,
                              .hash = question->hash,
                              .status = question->status,
                              .account = question->account};

    uint64_t hash = hash_bytes(&question->hash, sizeof question->hash);
    struct shard *shard = lock_shard(cache, hash);
    struct answer *earlier = find(shard, hash, &question->hash);

    if (earlier)
        forget(shard, earlier);
    if (table_insert(&shard->answers, &answer->node, hash)) {
        TAILQ_INSERT_TAIL(&shard->queues[answer->status], answer, link);
        shard->lengths[answer->status]++;
    } else {
        free(answer);
    }
    forget_old(shard, asked_ms);
    pthread_mutex_unlock(&shard->lock);
}
