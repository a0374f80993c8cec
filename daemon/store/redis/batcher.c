#include "store/redis/batcher.h"

#include <stdlib.h>

#define SPARE_BATCHES_MAX 256

static void finish_all(struct charge_queue *charges)
{
    for (struct charge *charge; (charge = TAILQ_FIRST(charges));) {
        TAILQ_REMOVE(charges, charge, queue);
        charge->done(charge);
    }
}

static void fail_first(struct batcher *batcher, enum call_fate fate)
{
    struct charge *charge = TAILQ_FIRST(&batcher->waiting);

    TAILQ_REMOVE(&batcher->waiting, charge, queue);
    charge->fate = fate;
    charge->done(charge);
}

static void free_batch(struct batch *batch)
{
    call_free(&batch->call);
    free(batch);
}

static void on_answer(struct redis_call *call)
{
    struct batch *batch = CONTAINER_OF(call, struct batch, call);
    struct batcher *batcher = batch->owner;

    batcher->calls_in_flight--;
    batch_settle(batch, batcher->space, batcher->redis);
    finish_all(&batch->charges);
    if (batcher->spare_count == SPARE_BATCHES_MAX) {
        free_batch(batch);
    } else {
        SLIST_INSERT_HEAD(&batcher->spare, batch, spare);
        batcher->spare_count++;
    }
    if (!TAILQ_EMPTY(&batcher->waiting))
        reactor_defer(batcher->reactor, &batcher->sending);
}

static struct batch *take_batch(struct batcher *batcher)
{
    struct batch *batch = SLIST_FIRST(&batcher->spare);

    if (batch) {
        SLIST_REMOVE_HEAD(&batcher->spare, spare);
        batcher->spare_count--;
    } else if ((batch = calloc(1, sizeof *batch))) {
        batch->call.done = on_answer;
        batch->owner = batcher;
    }
    return batch;
}

static void send_round(struct deferred *sending)
{
    struct batcher *batcher = CONTAINER_OF(sending, struct batcher, sending);
    struct redis_store *redis = batcher->redis;

    if (batcher->calls_in_flight && redis->settings.mode != REDIS_CLUSTER)
        return;
    while (!TAILQ_EMPTY(&batcher->waiting)) {
        bool forbidden = redis->layout_is_foreign;
        struct batch *batch = forbidden ? NULL : take_batch(batcher);

        if (!batch) {
            fail_first(batcher, forbidden ? CALL_MISCONFIGURED : CALL_NOT_RUN);
            continue;
        }
        batch_fill(batch, &batcher->waiting, batcher->space, redis);
        batcher->calls_in_flight++;
        client_send(batcher->client, &batch->call);
    }
}

bool batcher_open(struct batcher *batcher, struct redis_store *redis, struct reactor *reactor,
                  struct redis_client *client)
{
    *batcher = (struct batcher){.redis = redis,
                                .reactor = reactor,
                                .client = client,
                                .space = batch_workspace_create(),
                                .sending.run = send_round};
    TAILQ_INIT(&batcher->waiting);
    return batcher->space != NULL;
}

void batcher_close(struct batcher *batcher)
{
    while (!TAILQ_EMPTY(&batcher->waiting))
        fail_first(batcher, CALL_NOT_RUN);
    reactor_cancel(batcher->reactor, &batcher->sending);
    for (struct batch *batch; (batch = SLIST_FIRST(&batcher->spare));) {
        SLIST_REMOVE_HEAD(&batcher->spare, spare);
        free_batch(batch);
    }
    batch_workspace_destroy(batcher->space);
}

void batcher_add(struct batcher *batcher, struct charge *charge)
{
    TAILQ_INSERT_TAIL(&batcher->waiting, charge, queue);
    reactor_defer(batcher->reactor, &batcher->sending);
}
