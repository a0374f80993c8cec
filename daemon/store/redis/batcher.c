#include "store/redis/batcher.h"

#include <poll.h>
#include <stdlib.h>

enum { SPARE_BATCHES_MAX = 256, LINGER_TURNS_MAX = 3, LINGER_CHARGES_MAX = 128 };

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

static void on_next_turn(uv_idle_t *next_turn)
{
    struct batcher *batcher = next_turn->data;

    uv_idle_stop(next_turn);
    reactor_defer(batcher->reactor, &batcher->sending);
}

/* A call costs Redis as much as twenty decisions in it. So while the loop has other events to
 * handle, which bring more requests, a small round waits for them. An idle loop never waits. */
static bool lingers(struct batcher *batcher)
{
    struct pollfd events = {uv_backend_fd(&batcher->reactor->loop), POLLIN, 0};

    if (batcher->turns_lingered == LINGER_TURNS_MAX || batcher->gathered >= LINGER_CHARGES_MAX ||
        poll(&events, 1, 0) <= 0) {
        batcher->turns_lingered = batcher->gathered = 0;
        return false;
    }
    batcher->turns_lingered++;
    uv_idle_start(batcher->next_turn, on_next_turn);
    return true;
}

static void send_round(struct deferred *sending)
{
    struct batcher *batcher = CONTAINER_OF(sending, struct batcher, sending);
    struct redis_store *redis = batcher->redis;

    if ((batcher->calls_in_flight && redis->settings.mode != REDIS_CLUSTER) || lingers(batcher))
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
                                .next_turn = malloc(sizeof(uv_idle_t)),
                                .sending.run = send_round};
    TAILQ_INIT(&batcher->waiting);
    if (batcher->next_turn) {
        uv_idle_init(&reactor->loop, batcher->next_turn);
        batcher->next_turn->data = batcher;
    }
    return batcher->space && batcher->next_turn;
}

static void on_closed(uv_handle_t *next_turn)
{
    free(next_turn);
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
    if (batcher->next_turn)
        uv_close((uv_handle_t *)batcher->next_turn, on_closed);
    batch_workspace_destroy(batcher->space);
}

void batcher_add(struct batcher *batcher, struct charge *charge)
{
    TAILQ_INSERT_TAIL(&batcher->waiting, charge, queue);
    batcher->gathered++;
    reactor_defer(batcher->reactor, &batcher->sending);
}
