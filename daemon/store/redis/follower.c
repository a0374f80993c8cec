#include "store/redis/follower.h"

#include <stdlib.h>

#include "store/redis/discovery.h"
#include "store/redis/feed.h"
#include "store/redis/journal.h"
#include "store/redis/key_index.h"
#include "store/redis/rules.h"
#include "store/redis/survey.h"

enum { TICK_MS = 50, TICKS_A_SURVEY = 5, FIRST_READING_S = 2, LONG_FIRST_READING_S = 60 };

struct follower {
    struct redis_store *redis;
    pthread_t thread;
    atomic_bool stopping;
    uv_async_t waker;
    uv_timer_t ticker;
    bool tick_is_due;
    unsigned ticks;

    struct pipeline pipeline;
    struct discovery discovery;
    struct feed feed;
    struct journal journal; /* while it finishes an abandoned change */
    int64_t rules_version;
    struct scan_position index_position;
    uint64_t index_walk; /* which of those that fell due is under way */
    bool is_well;

    pthread_mutex_t lock;
    pthread_cond_t first_reading_changed;
    bool has_answered, has_read;
    struct error mistake; /* a wrong setting that the first reading found */
};

static void tell_starter(struct follower *follower, bool has_read, const struct error *mistake)
{
    pthread_mutex_lock(&follower->lock);
    follower->has_answered = true;
    follower->has_read |= has_read;
    if (mistake)
        follower->mistake = *mistake;
    pthread_cond_signal(&follower->first_reading_changed);
    pthread_mutex_unlock(&follower->lock);
}

static void take_notes(struct follower *follower)
{
    struct feed *feed = &follower->feed;

    if (feed->had_gap) {
        follower->rules_version = RULES_UNKNOWN;
        follower->is_well = false; /* so that the next tick surveys */
    }
    if (feed->had_gap || feed->written_overflowed)
        follower->redis->index_walks_due++;
    feed->had_gap = feed->written_overflowed = feed->rules_changed = false;
}

/* Each step is tried whatever became of the others: Redis can be read while it is out of memory,
 * and the primary goes on while its Sentinels are down. The first failure is the one reported. */
struct findings {
    enum call_fate fate;
    struct error problem;
};

static void note(struct findings *findings, int result, enum call_fate fate,
                 const struct error *error)
{
    if (result >= 0 || findings->fate != CALL_ANSWERED)
        return;
    findings->fate = fate == CALL_ANSWERED ? CALL_NOT_RUN : fate;
    findings->problem = *error;
}

/* A Redis that is loading takes subscriptions, but could not yet fill the cache again. */
static void renew_key_cache(struct follower *follower, bool may_read)
{
    struct redis_store *redis = follower->redis;

    if (!may_read)
        redis->recovering_until_ms = 0;
    if (!may_read || !follower->feed.keys_are_doubtful)
        return;
    if (follower->has_read)
        redis->recovering_until_ms =
            reactor_now_ms(follower->pipeline.reactor) + link_recovery_ms(&redis->settings);
    follower->feed.keys_are_doubtful = false;
    key_cache_clear(&redis->keys);
}

static void survey(struct follower *follower)
{
    struct pipeline *pipeline = &follower->pipeline;
    struct findings findings = {.fate = CALL_ANSWERED};
    enum call_fate feed_fate = CALL_ANSWERED;
    struct error error;
    int result = discovery_run(&follower->discovery, pipeline, &error);

    note(&findings, result, pipeline->fate, &error);
    feed_tend(&follower->feed, true);
    result = survey_layout(pipeline, &error);
    note(&findings, result, pipeline->fate, &error);

    bool may_read = result == 0;

    renew_key_cache(follower, may_read);

    int heard = feed_check(&follower->feed, &feed_fate, &error);

    if (heard == -EINPROGRESS && findings.fate == CALL_ANSWERED)
        return;
    note(&findings, heard, feed_fate, &error);
    if (may_read) {
        result = survey_server(pipeline, &error);
        note(&findings, result, pipeline->fate, &error);
        tell_starter(follower, false, NULL);
        take_notes(follower);
        result = rules_learn(pipeline, &follower->rules_version, &error);
        note(&findings, result, pipeline->fate, &error);
    }
    bool mistaken = findings.fate == CALL_MISCONFIGURED;

    follower->is_well = findings.fate == CALL_ANSWERED;
    if (!mistaken || follower->has_read)
        health_set_problem(&follower->redis->health,
                           follower->is_well ? NULL : findings.problem.text);
    tell_starter(follower, true, mistaken ? &findings.problem : NULL);
    if (follower->is_well && !follower->journal.pipeline)
        journal_adopt(&follower->journal, pipeline);
}

static void index_written_keys(struct follower *follower)
{
    CLEANUP(buffer_free) struct buffer hashes = follower->feed.written_keys;
    struct redis_store *redis = follower->redis;
    struct error error;

    follower->feed.written_keys = (struct buffer){0};
    if (hashes.failed || key_index_update(&follower->pipeline, (const void *)hashes.data,
                                          hashes.length / sizeof(struct key_hash), &error) < 0)
        redis->index_walks_due++;
}

/* One step a tick, so that it costs Redis little however many keys there are. */
static void walk_index(struct follower *follower)
{
    struct redis_store *redis = follower->redis;
    struct error error;

    if (redis->index_walks_done == redis->index_walks_due)
        return;
    if (follower->index_walk != redis->index_walks_due) {
        follower->index_walk = redis->index_walks_due;
        follower->index_position = (struct scan_position){0};
    }
    struct scan_position position = follower->index_position;
    int more = key_index_walk(&follower->pipeline, &position, &error);

    if (more > 0)
        follower->index_position = position;
    else if (more == 0)
        redis->index_walks_done = follower->index_walk;
}

static void work(struct follower *follower)
{
    struct feed *feed = &follower->feed;
    bool ticked = follower->tick_is_due;
    struct error error;

    follower->tick_is_due = false;
    if (feed->had_gap ||
        (ticked && (!follower->is_well || ++follower->ticks % TICKS_A_SURVEY == 0)))
        survey(follower);
    else if (ticked)
        feed_tend(feed, false);

    bool rules_changed = feed->rules_changed;

    take_notes(follower);
    if (follower->redis->layout_is_foreign) {
        buffer_free(&feed->written_keys);
        journal_unlock(&follower->journal);
        return;
    }
    if (rules_changed && rules_learn(&follower->pipeline, &follower->rules_version, &error) < 0)
        follower->is_well = false;
    index_written_keys(follower);
    if (follower->journal.pipeline)
        journal_continue(&follower->journal);
    if (ticked && follower->is_well)
        walk_index(follower);
}

static void on_tick(uv_timer_t *ticker)
{
    CONTAINER_OF(ticker, struct follower, ticker)->tick_is_due = true;
    uv_stop(ticker->loop);
}

static void on_woken(uv_async_t *waker)
{
    uv_stop(waker->loop);
}

static void *run(void *argument)
{
    struct follower *follower = argument;
    const struct feed *feed = &follower->feed;

    pthread_setname_np(pthread_self(), "redis");
    while (!follower->stopping) {
        if (follower->tick_is_due || feed->had_gap || feed->rules_changed ||
            feed->written_keys.length || follower->journal.pipeline)
            work(follower);
        else
            uv_run(&follower->pipeline.reactor->loop, UV_RUN_ONCE);
    }
    return NULL;
}

/* Once Redis has answered, a long list of bans may take its time. */
static int await_first_reading(struct follower *follower, struct error *error)
{
    struct timespec start;

    clock_gettime(CLOCK_MONOTONIC, &start);
    pthread_mutex_lock(&follower->lock);
    while (!follower->has_read) {
        bool was_reading = follower->has_answered;
        struct timespec deadline = start;

        deadline.tv_sec += was_reading ? LONG_FIRST_READING_S : FIRST_READING_S;
        if (pthread_cond_clockwait(&follower->first_reading_changed, &follower->lock,
                                   CLOCK_MONOTONIC, &deadline) != 0 &&
            was_reading == follower->has_answered)
            break;
    }
    *error = follower->mistake;
    pthread_mutex_unlock(&follower->lock);
    return error->text[0] ? -EINVAL : 0;
}

static void destroy(struct follower *follower)
{
    journal_unlock(&follower->journal);
    feed_close(&follower->feed);
    discovery_close(&follower->discovery);
    if (follower->waker.loop)
        uv_close((uv_handle_t *)&follower->waker, NULL);
    if (follower->ticker.loop)
        uv_close((uv_handle_t *)&follower->ticker, NULL);
    pipeline_close(&follower->pipeline);
    free(follower);
}

static int launch(struct follower *follower, struct error *error)
{
    int result = pipeline_open(&follower->pipeline, follower->redis, error);

    if (result < 0)
        return result;

    uv_loop_t *loop = &follower->pipeline.reactor->loop;

    follower->feed.reactor = follower->pipeline.reactor;
    uv_timer_init(loop, &follower->ticker);
    uv_timer_start(&follower->ticker, on_tick, TICK_MS, TICK_MS);
    result = uv_async_init(loop, &follower->waker, on_woken);
    if (result == 0)
        result = -pthread_create(&follower->thread, NULL, run, follower);
    if (result < 0)
        return error_set(error, -result, "cannot start a thread for Redis: %s", strerror(-result));
    return 0;
}

int follower_start(struct redis_store *redis, struct error *error)
{
    struct follower *follower = calloc(1, sizeof *follower);

    if (!follower)
        return error_no_memory(error);
    follower->redis = follower->feed.redis = redis;
    follower->rules_version = RULES_UNKNOWN;
    follower->tick_is_due = true;
    pthread_mutex_init(&follower->lock, NULL);
    pthread_cond_init(&follower->first_reading_changed, NULL);

    int result = launch(follower, error);

    if (result < 0) {
        destroy(follower);
        return result;
    }
    redis->follower = follower;
    return await_first_reading(follower, error);
}

void follower_stop(struct redis_store *redis)
{
    if (!redis->follower)
        return;
    redis->follower->stopping = true;
    uv_async_send(&redis->follower->waker);
    pthread_join(redis->follower->thread, NULL);
    destroy(redis->follower);
    redis->follower = NULL;
}
