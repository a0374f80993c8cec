/* Takes each call to the primary that holds its keys, for one reactor.
 *
 * It follows MOVED and ASK, waits out TRYAGAIN, loads scripts that a server lacks and reconnects by
 * itself. It repeats only calls that Redis has said it did not run. */
#pragma once

#include "store/redis/link.h"
#include "store/redis/topology.h"

struct redis_client;

/* NULL without memory. */
struct redis_client *client_create(struct reactor *reactor, const struct redis_settings *settings,
                                   struct topology *topology, enum link_purpose purpose);

/* Open calls fail first, as do any that their `done` sends. Accepts NULL. */
void client_destroy(struct redis_client *client);

/* `done` is called once, and that may be before this returns. Error replies become fates. */
void client_send(struct redis_client *client, struct redis_call *call);
