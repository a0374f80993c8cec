/* Sends one reactor's charges: one round of calls is in flight, and what comes meanwhile makes the
 * next, so batches grow with the load. A Cluster gets a round at each turn of the loop, since its
 * slots cannot share a call and one slow node must not hold up the others. */
#pragma once

#include "store/redis/batch.h"
#include "store/redis/client.h"

struct batcher {
    struct redis_store *redis;
    struct reactor *reactor;
    struct redis_client *client;
    struct batch_workspace *space;
    struct deferred sending;
    uv_idle_t *next_turn;
    struct charge_queue waiting;
    size_t gathered, turns_lingered; /* since the last round */
    size_t calls_in_flight;
    SLIST_HEAD(, batch) spare;
    size_t spare_count;
};

/* False without memory. */
bool batcher_open(struct batcher *batcher, struct redis_store *redis, struct reactor *reactor,
                  struct redis_client *client);

/* The client has just been destroyed. Fails the charges that wait. */
void batcher_close(struct batcher *batcher);

/* Its keys are named. `done` is called later, never before this returns. */
void batcher_add(struct batcher *batcher, struct charge *charge);
