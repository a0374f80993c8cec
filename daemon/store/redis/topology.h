/* Which servers are primaries, and which of them holds a key. The follower finds out, and every
 * client takes a copy. Outside a Cluster there is one primary, which has every slot. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/endpoint.h"

#define CLUSTER_SLOTS 16384
#define PRIMARIES_MAX 255

struct slot_map {
    size_t count; /* 0 until the primaries are known */
    struct endpoint primaries[PRIMARIES_MAX];
    uint8_t owners[CLUSTER_SLOTS];
};

struct topology {
    _Atomic uint64_t generation; /* rises with each change of the map */
    pthread_mutex_t lock;
    struct slot_map map;
};

/* `map` has been zeroed and then filled in. Says whether it is news. */
bool topology_publish(struct topology *topology, const struct slot_map *map);

/* As the Cluster specification has it, hash tags included. */
uint16_t slot_of_key(struct slice key);

/* A server's address as Redis gives it, in which an empty or unknown host means `teller`'s. */
bool endpoint_from_redis(struct slice host, uint64_t port, const struct endpoint *teller,
                         struct endpoint *endpoint);
