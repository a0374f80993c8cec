#include "store/redis/redis.h"

#include <stdlib.h>

#include "store/redis/accounts.h"
#include "store/redis/follower.h"
#include "store/redis/rules.h"
#include "store/redis/session.h"

static int check(const struct store_options *options, struct error *error)
{
    struct redis_settings settings;
    int result = redis_settings_read(options->redis, &settings, error);

    redis_settings_free(&settings);
    return result;
}

static int open_store(struct store *store, const struct store_options *options, struct error *error)
{
    struct redis_store *redis = calloc(1, sizeof *redis);

    if (!redis)
        return error_no_memory(error);
    store->state = redis;
    redis->store = store;
    redis->keys.directory = store->directory;
    pthread_mutex_init(&redis->topology.lock, NULL);
    pthread_mutex_init(&redis->health.lock, NULL);
    pthread_mutex_init(&redis->keys.lock, NULL);
    pthread_mutex_init(&redis->rules_lock, NULL);
    pthread_mutex_init(&redis->import_lock, NULL);

    int result = redis_settings_read(options->redis, &redis->settings, error);

    if (result < 0)
        return result;
    if (redis->settings.mode == REDIS_SINGLE)
        topology_publish(&redis->topology,
                         &(struct slot_map){1, .primaries = {redis->settings.server.endpoint}});
    return decision_script_build(&redis->script, error);
}

static int start(struct store *store, struct error *error)
{
    return follower_start(store->state, error);
}

static void close_store(struct store *store)
{
    struct redis_store *redis = store->state;

    if (!redis)
        return;
    follower_stop(redis);
    buffer_free(&redis->script.source);
    redis_settings_free(&redis->settings);
    free(redis);
}

static void read_health(struct store *store, struct store_health *health)
{
    static const char *const kinds[] = {
        [REDIS_SINGLE] = "redis", [REDIS_SENTINEL] = "sentinel", [REDIS_CLUSTER] = "cluster"};
    struct redis_store *redis = store->state;

    health->kind = kinds[redis->settings.mode];
    health_read(&redis->health, health);
}

static int reset_counters(struct store *store, const struct counter_name *names, size_t count,
                          struct error *error)
{
    CLEANUP(pipeline_close) struct pipeline pipeline;
    CLEANUP(buffer_free) struct buffer key = {0};
    struct redis_store *redis = store->state;
    int result = pipeline_open(&pipeline, redis, error);

    for (size_t i = 0; result == 0 && i < count; i++) {
        for (enum limit_kind kind = LIMIT_BUCKET; kind <= LIMIT_ROLLING; kind++) {
            key.length = 0;
            layout_append_counter(&redis->settings, &names[i], kind, &key);
            if (key.failed)
                return error_no_memory(error);
            pipeline_add(&pipeline, WORDS(SLICE("DEL"), buffer_slice(&key)));
        }
    }
    if (result == 0)
        result = pipeline_run(&pipeline, error);
    redis->resets++;
    return result;
}

const struct store_backend redis_backend = {
    .check = check,
    .open = open_store,
    .start = start,
    .close = close_store,
    .read_health = read_health,
    .session_open = redis_session_open,
    .session_close = redis_session_close,
    .identify = redis_identify,
    .identify_from_memory = redis_identify_from_memory,
    .decide = redis_decide,
    .get_account = redis_get_account,
    .list_accounts = redis_list_accounts,
    .find_key = redis_find_key,
    .put_accounts = redis_put_accounts,
    .remove_account = redis_remove_account,
    .revoke_key = redis_revoke_key,
    .put_access = redis_put_access,
    .remove_access = redis_remove_access,
    .put_override = redis_put_override,
    .remove_override = redis_remove_override,
    .reset_counters = reset_counters,
};
