/* Several charges as one call of the script.
 *
 * The script decides and stores. It answers only with the time and the counters as it found them,
 * and daemon/limit/ replays the batch on those to get each request's standings, which costs far
 * less here than in Lua. */
#pragma once

#include "store/redis/charge.h"

struct batch {
    struct redis_call call;
    void *owner;
    SLIST_ENTRY(batch) spare;

    struct charge_queue charges;
};

/* Room to write or replay one batch in. One thread's batches share it. */
struct batch_workspace;

struct batch_workspace *batch_workspace_create(void);
void batch_workspace_destroy(struct batch_workspace *space);

/* Moves as many charges as fit in one call, at least one, from the front of `waiting` into the
 * batch, and writes its command. */
void batch_fill(struct batch *batch, struct charge_queue *waiting, struct batch_workspace *space,
                const struct redis_store *redis);

/* Once the call has its fate, gives each charge its own. Calls no `done`. */
void batch_settle(struct batch *batch, struct batch_workspace *space, struct redis_store *redis);
