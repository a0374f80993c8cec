/* A request whose counters lie in several Cluster slots, which no one script can cover.
 *
 * The slots are charged one after another. If one refuses or fails, those before it get their
 * charges back before the request is answered. In between, another request may see them spent, so
 * the error is always towards refusing. */
#pragma once

#include "store/redis/batcher.h"

/* Sends a charge, spread or not, on the terms of batcher_add(). False without memory. */
bool spread_send(struct batcher *batcher, struct charge *whole);
