#include "store/redis/survey.h"

#include <stdlib.h>

#include "store/redis/rules.h"

/* Clocks that agree this well are taken to agree, so that ours does not jitter. */
#define CLOCK_TOLERANCE_US (50 * US_PER_MS)

int survey_layout(struct pipeline *pipeline, struct error *error)
{
    struct redis_store *redis = pipeline->redis;
    struct key_name name;
    struct slice key = layout_name(&redis->settings, LAYOUT_VERSION_KEY, &name);
    char digits[NUMBER_TEXT_MAX];
    struct slice ours = number_format(LAYOUT_VERSION, digits);

    pipeline_add(pipeline, WORDS(SLICE("GET"), key));

    int result = pipeline_run(pipeline, error);
    struct slice found = reply_text(pipeline_reply(pipeline, 0));

    if (result < 0)
        return result;
    redis->layout_is_foreign = found.length && !slice_equal(found, ours);
    if (redis->layout_is_foreign) {
        pipeline->fate = CALL_MISCONFIGURED;
        return error_set(error, EPROTO,
                         "the Redis key %s says layout \"%.20s\", and this release knows only "
                         "layout %d; upgrade Sluice, or give it another redis.prefix",
                         name.text, found.data, LAYOUT_VERSION);
    }
    /* If Redis takes no writes, survey_server() says so. */
    if (found.length == 0) {
        pipeline_add(pipeline, WORDS(SLICE("SET"), key, ours, SLICE("NX")));
        pipeline_run(pipeline, error);
    }
    return 0;
}

/* Redis read its clock at some time between the two readings of ours. */
static void set_clock(struct store *store, int64_t redis_us, int64_t before_us, int64_t after_us)
{
    int64_t least_us = redis_us - after_us - CLOCK_TOLERANCE_US;
    int64_t most_us = redis_us - before_us + CLOCK_TOLERANCE_US;

    if (store->clock_offset_us < least_us || store->clock_offset_us > most_us)
        store->clock_offset_us = least_us <= 0 && most_us >= 0 ? 0 : (least_us + most_us) / 2;
}

/* INFO is no more than advice, so a user that may not run it is no failure. */
static void check_eviction(struct pipeline *pipeline)
{
    bool may_evict = false;
    struct error ignored;
    int slot;

    for (size_t i = 0; (slot = pipeline_slot_of_primary(pipeline, i)) >= 0; i++)
        command_write(pipeline_begin(pipeline, (uint16_t)slot),
                      WORDS(SLICE("INFO"), SLICE("memory")));
    pipeline_run(pipeline, &ignored);
    for (size_t i = 0; i < pipeline->count; i++) {
        const char *info = reply_text(pipeline_reply(pipeline, i)).data;

        may_evict |= strstr(info, "\nmaxmemory_policy:") && !strstr(info, "\nmaxmemory:0\r") &&
                     !strstr(info, "\nmaxmemory_policy:noeviction");
    }
    health_set_eviction(&pipeline->redis->health, may_evict);
}

int survey_server(struct pipeline *pipeline, struct error *error)
{
    struct store *store = pipeline->redis->store;

    check_eviction(pipeline);

    struct buffer *command = rules_begin_script(pipeline, redis_prune_rules_lua, 1);
    int64_t before_us = clock_wall_us();

    if (store->clock_us)
        command_add_number(command, (uint64_t)(store->clock_us() / US_PER_S));
    else
        command_add(command, SLICE(""));

    int result = pipeline_run(pipeline, error);
    int64_t redis_us = reply_integer(pipeline_reply(pipeline, 0));

    if (redis_us > 0)
        set_clock(store, redis_us, before_us, clock_wall_us());
    return result;
}
