/* The thread that keeps this node in step with Redis: where the primaries are, whether they are
 * well, what time it is there, and every change to keys, accounts and rules. */
#pragma once

#include "store/redis/redis.h"

/* Waits a little for the first full reading. A Redis that does not answer is no failure; one that
 * shows our settings to be wrong is. */
int follower_start(struct redis_store *redis, struct error *error);

/* Does nothing if it never started. */
void follower_stop(struct redis_store *redis);
