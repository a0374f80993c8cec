#include "store/memory/string_pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "store/memory/node_table.h"

struct pooled {
    struct table_node node;
    size_t uses;
    char text[];
};

void string_pool_init(struct string_pool *pool)
{
    pthread_mutex_init(&pool->lock, NULL);
    pool->strings = (struct table){0};
}

void string_pool_free(struct string_pool *pool)
{
    table_free(&pool->strings, table_free_node, NULL);
}

static struct pooled *find_or_add(struct string_pool *pool, const char *text)
{
    size_t size = strlen(text) + 1;
    uint64_t hash = hash_bytes(text, size);

    for (struct table_node *node = table_find(&pool->strings, hash); node;
         node = table_find_next(node))
        if (strcmp(CONTAINER_OF(node, struct pooled, node)->text, text) == 0)
            return CONTAINER_OF(node, struct pooled, node);

    struct pooled *added = calloc(1, sizeof *added + size);
    if (!added || !table_insert(&pool->strings, &added->node, hash)) {
        free(added);
        return NULL;
    }
    memcpy(added->text, text, size);
    return added;
}

const char *string_pool_take(struct string_pool *pool, const char *text)
{
    pthread_mutex_lock(&pool->lock);

    struct pooled *pooled = find_or_add(pool, text);
    if (pooled)
        pooled->uses++;
    pthread_mutex_unlock(&pool->lock);
    return pooled ? pooled->text : NULL;
}

void string_pool_release(struct string_pool *pool, const char *text)
{
    if (!text)
        return;

    struct pooled *pooled = CONTAINER_OF(text, struct pooled, text);
    pthread_mutex_lock(&pool->lock);
    if (--pooled->uses == 0) {
        table_remove(&pool->strings, &pooled->node);
        free(pooled);
    }
    pthread_mutex_unlock(&pool->lock);
}
