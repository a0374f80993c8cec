#include "http/census.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/table.h"

enum { SHARDS = 64 };

struct client {
    struct table_node node;
    struct address address;
    uint32_t open;
};

struct census {
    _Atomic uint32_t open;
    struct shard {
        pthread_mutex_t lock;
        struct table clients;
    } shards[SHARDS];
};

struct census *census_create(void)
{
    struct census *census = calloc(1, sizeof *census);

    for (size_t i = 0; census && i < SHARDS; i++)
        pthread_mutex_init(&census->shards[i].lock, NULL);
    return census;
}

void census_destroy(struct census *census)
{
    for (size_t i = 0; census && i < SHARDS; i++)
        table_free(&census->shards[i].clients, NULL, NULL);
    free(census);
}

uint32_t census_add(struct census *census)
{
    return atomic_fetch_add(&census->open, 1) + 1;
}

void census_remove(struct census *census)
{
    atomic_fetch_sub(&census->open, 1);
}

static struct client *find_or_add(struct table *clients, uint64_t hash,
                                  const struct address *address)
{
    for (struct table_node *node = table_find(clients, hash); node; node = table_find_next(node))
        if (address_equal(&CONTAINER_OF(node, struct client, node)->address, address))
            return CONTAINER_OF(node, struct client, node);

    struct client *client = calloc(1, sizeof *client);
    if (!client || !table_insert(clients, &client->node, hash)) {
        free(client);
        return NULL;
    }
    client->address = *address;
    return client;
}

static uint32_t count(struct census *census, const struct address *address, bool opened)
{
    uint64_t hash = hash_bytes(address, sizeof *address);
    struct shard *shard = &census->shards[(hash >> 32) % SHARDS];
    uint32_t open = 0;

    pthread_mutex_lock(&shard->lock);
    struct client *client = find_or_add(&shard->clients, hash, address);
    if (client)
        open = opened ? ++client->open : --client->open;
    if (client && open == 0) {
        table_remove(&shard->clients, &client->node);
        free(client);
    }
    pthread_mutex_unlock(&shard->lock);
    return open;
}

uint32_t census_add_client(struct census *census, const struct address *client)
{
    return count(census, client, true);
}

void census_remove_client(struct census *census, const struct address *client)
{
    count(census, client, false);
}
