/* A Redis server of the test's own, on a Unix socket. $SLUICE_REDIS_SERVER names another program,
 * such as Valkey's. It ends with the test program at the latest. */
#pragma once

#include "store/redis/call.h"
#include "store/store.h"

void redis_server_start(void);
void redis_server_stop(void);

/* Empties it, and points the options at it. */
void redis_server_prepare(struct store_options *options);

/* As redisCommand(). The reply lasts until the next call. */
const redisReply *redis_server_call(const char *format, ...);
