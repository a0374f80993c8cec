/* Finds the primaries, by asking the Sentinels or a node of the Cluster, and publishes them. */
#pragma once

#include "store/redis/pipeline.h"

/* Starts as all zeros. */
struct discovery {
    struct link *sentinels[REDIS_SENTINELS_MAX];
    struct link *seed; /* the Cluster node in the configuration */
    size_t turn;
    struct slot_map map;
};

/* On failure the primaries stay as they were, and the pipeline has the fate. */
int discovery_run(struct discovery *discovery, struct pipeline *pipeline, struct error *error);

/* Before the pipeline is closed. */
void discovery_close(struct discovery *discovery);
