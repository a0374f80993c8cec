#include "store/redis/discovery.h"

static int ask_each_sentinel(struct discovery *discovery, struct pipeline *pipeline,
                             struct error *error)
{
    const struct redis_settings *settings = &pipeline->redis->settings;

    for (size_t i = 0; i < settings->sentinel_count; i++) {
        const struct redis_url *url = &settings->sentinels[i];
        struct link **link = &discovery->sentinels[i];

        if (!*link &&
            !(*link = pipeline_link(pipeline, &url->endpoint, &url->login, LINK_SENTINEL)))
            return error_no_memory(error);
        link_revive(*link);
    }
    for (size_t i = 0; i < settings->sentinel_count; i++)
        pipeline_add_for(pipeline, discovery->sentinels[i],
                         WORDS(SLICE("SENTINEL"), SLICE("MASTER"), slice_of(settings->master)));
    return pipeline_run(pipeline, error);
}

static bool read_number(const redisReply *reply, struct slice field, uint64_t *number)
{
    return slice_to_number(reply_text(reply_field(reply, field)), UINT64_MAX, number);
}

/* A Sentinel that was cut off during a failover still names the old primary, in an older epoch. */
static int ask_sentinels(struct discovery *discovery, struct pipeline *pipeline,
                         struct error *error)
{
    const struct redis_settings *settings = &pipeline->redis->settings;
    int result = ask_each_sentinel(discovery, pipeline, error);
    uint64_t newest = 0;

    for (size_t i = 0; result != -ENOMEM && i < settings->sentinel_count; i++) {
        const redisReply *reply = pipeline_reply(pipeline, i);
        struct endpoint primary;
        uint64_t epoch, port;

        if (read_number(reply, SLICE("config-epoch"), &epoch) &&
            read_number(reply, SLICE("port"), &port) && (!discovery->map.count || epoch > newest) &&
            endpoint_from_redis(reply_text(reply_field(reply, SLICE("ip"))), port,
                                &settings->sentinels[i].endpoint, &primary)) {
            discovery->map.primaries[0] = primary;
            discovery->map.count = 1;
            newest = epoch;
        }
    }
    if (discovery->map.count || result < 0)
        return discovery->map.count ? 0 : result;
    pipeline->fate = CALL_MISCONFIGURED;
    return error_set(error, EIO, "no Sentinel knows a primary named \"%s\"", settings->master);
}

/* A range is its first and last slots, and then its servers, the primary first. */
static bool read_range(const redisReply *range, const struct endpoint *teller, struct slot_map *map)
{
    int64_t first = reply_integer(reply_at(range, 0)), last = reply_integer(reply_at(range, 1));
    const redisReply *server = reply_at(range, 2);
    struct endpoint primary;
    size_t index = 0;

    if (first < 0 || first > last || last >= CLUSTER_SLOTS ||
        !endpoint_from_redis(reply_text(reply_at(server, 0)),
                             (uint64_t)reply_integer(reply_at(server, 1)), teller, &primary))
        return false;
    while (index < map->count && !endpoint_equal(&map->primaries[index], &primary))
        index++;
    if (index == PRIMARIES_MAX)
        return false;
    map->primaries[index] = primary;
    map->count = MAX(map->count, index + 1);
    memset(map->owners + first, (int)index, (size_t)(last - first + 1));
    return true;
}

/* The primaries take turns, so that no one node's stale view lasts. The seed is the last resort. */
static int ask_for_slots(struct discovery *discovery, struct pipeline *pipeline,
                         struct error *error)
{
    const struct redis_url *seed = &pipeline->redis->settings.server;
    size_t known = pipeline->redis->topology.map.count;

    for (size_t tries = 0; tries < known; tries++) {
        int slot = pipeline_slot_of_primary(pipeline, discovery->turn++ % known);

        command_write(pipeline_begin(pipeline, (uint16_t)MAX(slot, 0)),
                      WORDS(SLICE("CLUSTER"), SLICE("SLOTS")));
        if (pipeline_run(pipeline, error) == 0 && reply_count(pipeline_reply(pipeline, 0)))
            return 0;
    }
    if (!discovery->seed &&
        !(discovery->seed = pipeline_link(pipeline, &seed->endpoint, &seed->login, LINK_RECORDS)))
        return error_no_memory(error);
    link_revive(discovery->seed);
    pipeline_add_for(pipeline, discovery->seed, WORDS(SLICE("CLUSTER"), SLICE("SLOTS")));
    return pipeline_run(pipeline, error);
}

static int ask_cluster(struct discovery *discovery, struct pipeline *pipeline, struct error *error)
{
    int result = ask_for_slots(discovery, pipeline, error);
    const redisReply *ranges = pipeline_reply(pipeline, 0);

    if (result < 0)
        return result;
    if (reply_count(ranges) == 0)
        return error_set(error, EIO, "the Redis Cluster names no slots %.*s",
                         SLICE_PRINT(reply_text(ranges)));
    for (size_t i = 0; i < reply_count(ranges); i++)
        if (!read_range(reply_at(ranges, i), &pipeline->redis->settings.server.endpoint,
                        &discovery->map))
            return error_set(error, EIO,
                             "the Redis Cluster has over %d primaries, or one without an address",
                             PRIMARIES_MAX);
    return 0;
}

int discovery_run(struct discovery *discovery, struct pipeline *pipeline, struct error *error)
{
    struct redis_store *redis = pipeline->redis;
    int result = 0;

    discovery->map.count = 0;
    memset(discovery->map.owners, 0, sizeof discovery->map.owners);
    if (redis->settings.mode == REDIS_SENTINEL)
        result = ask_sentinels(discovery, pipeline, error);
    else if (redis->settings.mode == REDIS_CLUSTER)
        result = ask_cluster(discovery, pipeline, error);
    if (result == 0 && discovery->map.count)
        topology_publish(&redis->topology, &discovery->map);
    return result;
}

void discovery_close(struct discovery *discovery)
{
    link_destroy(discovery->seed);
    for (size_t i = 0; i < REDIS_SENTINELS_MAX; i++)
        link_destroy(discovery->sentinels[i]);
}
