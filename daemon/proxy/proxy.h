/* All that one worker needs to serve clients: a server, a gate, a session and upstream pools.
 * It belongs to one reactor. */
#pragma once

#include <stdatomic.h>

#include "gate/gate.h"
#include "http/census.h"
#include "net/reactor.h"
#include "proxy/edition.h"
#include "proxy/lookup_cache.h"

/* What the workers share. It outlives them. */
struct proxy_commons {
    const struct policy *opened; /* the policy that the listeners were opened by */
    struct store *store;
    struct gate_memory *gate_memory;
    struct lookup_cache *lookup_cache;
    struct census *census;
    /* How many connections there are descriptors for. */
    uint32_t client_budget;
    uint32_t upstream_budget; /* for each worker */
    atomic_bool out_of_time;  /* workers that are stopping must wait no longer */
};

struct proxy;

/* `observe` hears each verdict. The edition must last until it is replaced. */
int proxy_create(struct reactor *reactor, const struct proxy_commons *commons,
                 const struct edition *edition,
                 void (*observe)(void *context, const struct verdict *verdict), void *context,
                 struct proxy **proxy, struct error *error);

/* Takes over a socket of the listener at this index in `opened`. False without memory. */
bool proxy_listen(struct proxy *proxy, size_t listener, int descriptor);

void proxy_set_edition(struct proxy *proxy, const struct edition *edition);

/* Stops as http_server_stop() does, and then frees itself. */
void proxy_stop(struct proxy *proxy, uint32_t idle_ms, uint32_t patience_ms);
